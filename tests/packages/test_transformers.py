"""transformers, with peft and accelerate. A seed gives PyTorch's weights, so most models here are tiny and random."""

import accelerate
import peft
import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
TEXT = SMALL | {"vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = TEXT | {"num_key_value_heads": 1, "head_dim": 8}
SEQ2SEQ = TEXT | {"decoder_start_token_id": 1}
BART = SEQ2SEQ | {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
IMAGE = SMALL | {"image_size": 16, "patch_size": 4}
SOUND = {"conv_dim": [8, 8], "conv_stride": [4, 2], "conv_kernel": [8, 3], "num_conv_pos_embedding_groups": 2}

ARCHITECTURES = {
    "bert": (transformers.AutoModelForMaskedLM, TEXT),
    "deberta-v2": (transformers.AutoModelForMaskedLM, TEXT | {"relative_attention": True, "pos_att_type": ["p2c"]}),
    "modernbert": (transformers.AutoModelForMaskedLM, TEXT | {"local_attention": 4}),
    "gpt2": (AutoModelForCausalLM, TEXT),
    "llama": (AutoModelForCausalLM, DECODER),
    "gemma2": (AutoModelForCausalLM, DECODER | {"sliding_window": 4}),
    "mixtral": (AutoModelForCausalLM, DECODER | {"num_local_experts": 4}),
    "mamba": (AutoModelForCausalLM, TEXT | {"state_size": 4}),
    "t5": (AutoModelForSeq2SeqLM, SEQ2SEQ | {"d_kv": 8, "d_ff": 24, "num_decoder_layers": 1}),
    "bart": (AutoModelForSeq2SeqLM, BART),
    "vit": (transformers.AutoModelForImageClassification, IMAGE),
    "swin": (
        transformers.AutoModelForImageClassification,
        {"image_size": 16, "patch_size": 2, "embed_dim": 8, "depths": [2, 1], "num_heads": [1, 2], "window_size": 2},
    ),
    "resnet": (
        transformers.AutoModelForImageClassification,
        {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    ),
    "wav2vec2": (transformers.AutoModelForCTC, TEXT | SOUND | {"mask_time_prob": 0.0}),
}


def tiny(name, **changes):
    auto_class, options = ARCHITECTURES[name]
    return auto_class.from_config(AutoConfig.for_model(name, **options | changes)).eval()


def batch_for(model):
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.randn(2, 3, 16, 16), "labels": torch.tensor([0, 1])}
    ids = torch.randint(3, 50, (2, 8))
    if model.main_input_name == "input_values":
        return {"input_values": torch.randn(2, 200), "labels": ids}
    return {"input_ids": ids, "attention_mask": (torch.arange(8) < torch.tensor([[8], [6]])).long(), "labels": ids}


def norm(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).double().norm()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_forward_and_backward(name, agrees):
    model = tiny(name)
    output = model(**batch_for(model))
    output.loss.backward()
    grads = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    agrees(loss=output.loss, logits=output.logits.flatten()[:6], grads=len(grads), grad_norm=norm(grads))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_loading_keeps_the_saved_weights(name, tmp_path):
    model = tiny(name)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)  # unlike anything that an initialiser gives
    model.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    batch = batch_for(model)
    torch.testing.assert_close(loaded(**batch).logits, model(**batch).logits)


SEARCHES = {
    "greedy": {},
    "beam": {"num_beams": 3, "num_return_sequences": 2, "no_repeat_ngram_size": 2},
    "sampling": {"do_sample": True, "top_k": 20, "top_p": 0.9, "temperature": 0.8, "repetition_penalty": 1.2},
    "static cache": {"cache_implementation": "static"},
}


@pytest.mark.parametrize("name", ["llama", "t5"])
@pytest.mark.parametrize("search", SEARCHES)
def test_generate(name, search, agrees):
    model = tiny(name, initializer_range=0.5)
    agrees(ids=model.generate(torch.randint(3, 50, (2, 5)), max_new_tokens=6, **SEARCHES[search]))


def trainer_for(model, folder, **options):
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(3, 50, (16, 8))]
    defaults = {"max_steps": 4, "per_device_train_batch_size": 4, "learning_rate": 1e-2, "logging_steps": 1}
    arguments = transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **defaults | options)
    return transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:6])


def losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


MODES = {
    "plain": {},
    "accumulation": {"gradient_accumulation_steps": 2},
    "checkpointing": {"gradient_checkpointing": True},
    "bf16": {"bf16": True},
}


@pytest.mark.parametrize("mode", MODES)
def test_trainer(mode, tmp_path, agrees):
    trainer = trainer_for(tiny("gpt2"), tmp_path, **MODES[mode])
    trainer.train()
    agrees(losses=losses(trainer), held=trainer.evaluate()["eval_loss"], tolerance=2e-3 if mode == "bf16" else 1e-4)


def test_trainer_resumes_where_it_stopped(tmp_path):
    trainers = []
    for checkpoint in None, str(tmp_path / "checkpoint-2"):
        torch.manual_seed(0)
        trainers.append(trainer_for(tiny("gpt2"), tmp_path, save_steps=2))
        trainers[-1].train(resume_from_checkpoint=checkpoint)
    whole, resumed = trainers
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())


@pytest.mark.parametrize("use_dora", [False, True])
def test_lora_trains_saves_and_merges(use_dora, tmp_path, agrees):
    tiny("llama").save_pretrained(tmp_path / "base")
    config = peft.LoraConfig(task_type="CAUSAL_LM", r=2, use_dora=use_dora)
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), config)
    trainer = trainer_for(model, tmp_path)
    trainer.train()
    model.save_pretrained(tmp_path / "adapter")
    merged = peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "adapter").merge_and_unload()
    batch = batch_for(merged)
    torch.testing.assert_close(merged(**batch).logits, model.eval()(**batch).logits)
    agrees(losses=losses(trainer), adapter=norm(peft.get_peft_model_state_dict(model).values()))


def test_empty_weights_take_no_memory():
    with accelerate.init_empty_weights():
        model = AutoModel.from_config(transformers.LlamaConfig())
    assert model.num_parameters() > 6e9
    assert all(parameter.is_meta for parameter in model.parameters())


def test_layers_offloaded_to_disk(tmp_path):
    model = tiny("llama")
    model.save_pretrained(tmp_path / "model")
    places = dict.fromkeys(["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], "cpu")
    offloaded = AutoModelForCausalLM.from_pretrained(
        tmp_path / "model", device_map=places | {"model.layers": "disk"}, offload_folder=tmp_path / "offload"
    )
    assert offloaded.model.layers[0].mlp.up_proj.weight.is_meta
    batch = batch_for(model)
    torch.testing.assert_close(offloaded(**batch).logits, model(**batch).logits)


def test_pretrained_text_generation(agrees):
    generator = transformers.pipeline("text-generation", "distilbert/distilgpt2")
    agrees(text=generator("The capital of France is", max_new_tokens=8, do_sample=False)[0]["generated_text"])


def test_pretrained_translation(agrees):
    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    prompt = tokenizer("translate English to German: The house is small.", return_tensors="pt")
    agrees(text=tokenizer.batch_decode(model.generate(**prompt, num_beams=2, max_new_tokens=10)))


def test_batches_of_an_iterable_dataset_are_dispatched():
    class Numbers(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(5))

    loader = torch.utils.data.DataLoader(Numbers(), batch_size=2)
    loader = accelerate.data_loader.prepare_data_loader(loader, "cpu", put_on_device=True, dispatch_batches=True)
    assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3], [4]]
