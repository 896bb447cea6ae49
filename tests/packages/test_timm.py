"""timm: small members of its families, and the parts of its training script."""

import pytest
import timm
import torch
from PIL import Image
from timm.data import Mixup, create_transform
from timm.loss import SoftTargetCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import create_scheduler_v2
from timm.utils import ModelEmaV3

MODELS = {
    "test_resnet": {},
    "test_efficientnet": {},
    "test_convnext": {},
    "test_nfnet": {},
    "test_byobnet": {},
    "test_vit": {"img_size": 32},
    "swin_tiny_patch4_window7_224": {
        "img_size": 32,
        "window_size": 2,
        "embed_dim": 8,
        "depths": (2, 2),
        "num_heads": (1, 2),
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_forward_and_backward(name, agrees):
    model = timm.create_model(name, num_classes=3, drop_path_rate=0.1, **MODELS[name])
    logits = model(torch.randn(4, 3, 32, 32))
    logits.square().sum().backward()
    gradient = torch.nn.utils.get_total_norm([weight.grad for weight in model.parameters()])
    agrees(logits=logits, gradient=gradient, tolerance=1e-3)


def test_features_only(agrees):
    features = timm.create_model("test_resnet", features_only=True).eval()(torch.randn(1, 3, 32, 32))
    agrees(shapes=[each.shape for each in features], means=[each.mean() for each in features])


@pytest.mark.parametrize("optimizer_name", ["adamw", "lamb", "rmsproptf", "lookahead_sgd"])
def test_training(optimizer_name, agrees):
    model = timm.create_model("test_vit", num_classes=3, img_size=32, depth=1)
    average = ModelEmaV3(model, decay=0.5)
    optimizer = create_optimizer_v2(model, optimizer_name, lr=1e-3, weight_decay=0.05)
    scheduler, _ = create_scheduler_v2(optimizer, "cosine", num_epochs=4, warmup_epochs=1)
    images, labels = torch.randn(4, 3, 32, 32), torch.tensor([0, 1, 2, 0])
    mixed, targets = Mixup(num_classes=3, prob=0.0)(images, labels)
    losses = []
    for epoch in range(4):
        losses.append(SoftTargetCrossEntropy()(model(mixed), targets))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
        average.update(model)
        scheduler.step(epoch + 1)
    agrees(losses=losses, averaged=average(images), tolerance=1e-3)


def test_preprocessing(agrees):
    image = Image.fromarray(torch.randint(256, (20, 24, 3), dtype=torch.uint8).numpy())
    agrees(pixels=create_transform(8)(image)[:, 0])


def test_checkpoint(tmp_path):
    model = timm.create_model("test_efficientnet").eval()
    torch.save(model.state_dict(), tmp_path / "model.pth")
    loaded = timm.create_model("test_efficientnet", checkpoint_path=tmp_path / "model.pth").eval()
    images = torch.randn(1, 3, 32, 32)
    assert torch.equal(loaded(images), model(images))
