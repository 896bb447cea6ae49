"""diffusers: tiny models with random weights, in training and in pipelines."""

import diffusers
import pytest
import torch

BLOCKS = {"block_out_channels": (8, 16), "layers_per_block": 1, "norm_num_groups": 4}


@pytest.fixture
def unet(seeded):
    return diffusers.UNet2DModel(
        8,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        **BLOCKS,
    )


def test_training(unet, agrees):
    scheduler, optimizer = diffusers.DDPMScheduler(), torch.optim.SGD(unet.parameters(), 0.05)
    images, losses = torch.rand(2, 3, 8, 8), []
    unet.enable_gradient_checkpointing()
    for _ in range(3):
        noise, times = torch.randn_like(images), torch.randint(1000, (2,))
        losses.append((unet(scheduler.add_noise(images, noise, times), times).sample - noise).square().mean())
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    agrees(losses=losses)


def test_saved_pipeline(unet, tmp_path, agrees):
    diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler()).save_pretrained(tmp_path)
    pipeline = diffusers.DiffusionPipeline.from_pretrained(tmp_path)
    images = pipeline(generator=torch.Generator().manual_seed(1), num_inference_steps=3, output_type="np").images
    agrees(row=images[0, 0], tolerance=1e-3)


@pytest.mark.parametrize("scheduler", ["DDIM", "EulerAncestralDiscrete", "DPMSolverMultistep", "UniPCMultistep"])
def test_stable_diffusion(scheduler, agrees):
    pipeline = diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **BLOCKS
        ),
        unet=diffusers.UNet2DConditionModel(
            4,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=8,
            attention_head_dim=2,
            **BLOCKS,
        ),
        scheduler=getattr(diffusers, f"{scheduler}Scheduler")(steps_offset=1),
        **dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"]),
        requires_safety_checker=False,
    )
    prompt, negative = torch.randn(2, 1, 5, 8)
    images = pipeline(prompt_embeds=prompt, negative_prompt_embeds=negative, num_inference_steps=3, output_type="pt")
    agrees(row=images.images[0, :, 0], tolerance=1e-3)
