"""Lightning's Trainer and Fabric, with torchmetrics."""

import lightning
import pytest
import torch
import torchmetrics
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch import nn


class Classifier(lightning.LightningModule):
    def __init__(self, width=8):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(4, width), nn.ReLU(), nn.Linear(width, 3))
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=3)

    def training_step(self, batch):
        logits = self.layers(batch[0])
        self.logits_dtype = logits.dtype
        return nn.functional.cross_entropy(logits, batch[1])

    def validation_step(self, batch):
        logits = self.layers(batch[0])
        self.accuracy(logits, batch[1])
        self.log_dict({"loss": nn.functional.cross_entropy(logits, batch[1]), "accuracy": self.accuracy})

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), 0.05)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.8)]


@pytest.fixture
def loader(seeded):
    points = torch.randn(32, 4)
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(points, points[:, :3].argmax(1)), 8)


@pytest.fixture
def make_trainer(tmp_path):
    return lambda **options: lightning.Trainer(default_root_dir=tmp_path, logger=CSVLogger(tmp_path), **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"accumulate_grad_batches": 2, "gradient_clip_val": 0.1}, {"precision": "64-true"}],
    ids=["plain", "clipped", "double"],
)
def test_fit_and_validate(options, make_trainer, loader, agrees):
    model, trainer = Classifier(), make_trainer(max_epochs=3, **options)
    trainer.fit(model, loader, loader)
    agrees(**trainer.validate(model, loader)[0], steps=trainer.global_step)


def test_mixed_precision(make_trainer, loader, agrees):
    model, trainer = Classifier(), make_trainer(max_epochs=2, precision="bf16-mixed")
    trainer.fit(model, loader, loader)
    assert (model.logits_dtype, model.layers[0].weight.dtype) == (torch.bfloat16, torch.float32)
    agrees(loss=trainer.callback_metrics["loss"], tolerance=1e-2)


def test_resuming_changes_nothing(make_trainer, loader):
    whole, half, resumed = Classifier(), Classifier(), Classifier()
    half.load_state_dict(whole.state_dict())
    make_trainer(max_epochs=4).fit(whole, loader)
    first = make_trainer(max_epochs=2)
    first.fit(half, loader)
    make_trainer(max_epochs=4).fit(resumed, loader, ckpt_path=first.checkpoint_callback.best_model_path)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_early_stopping_and_best_checkpoint(make_trainer, loader, agrees):
    best = ModelCheckpoint(monitor="loss")
    trainer = make_trainer(max_epochs=20, callbacks=[best, EarlyStopping("loss", min_delta=0.2, patience=1)])
    trainer.fit(Classifier(width=5), loader, loader)
    loaded = Classifier.load_from_checkpoint(best.best_model_path)
    agrees(epochs=trainer.current_epoch, best=best.best_model_score, bias=loaded.layers[0].bias)


def test_fabric(loader, tmp_path, agrees):
    fabric, model = lightning.Fabric(), nn.Linear(4, 3)
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), 0.1))
    for points, labels in fabric.setup_dataloaders(loader):
        optimizer.zero_grad()
        fabric.backward(nn.functional.cross_entropy(model(points), labels))
        optimizer.step()
    fabric.save(tmp_path / "state.ckpt", {"model": model, "optimizer": optimizer})
    agrees(bias=fabric.load(tmp_path / "state.ckpt")["model"]["bias"])


def test_metrics(agrees):
    names = ["F1Score", "AUROC", "AveragePrecision", "CalibrationError", "ConfusionMatrix", "MatthewsCorrCoef"]
    metrics = torchmetrics.MetricCollection(
        {name: getattr(torchmetrics, name)("multiclass", num_classes=3) for name in names}
    )
    for _ in range(2):
        metrics.update(torch.randn(16, 3), torch.randint(3, (16,)))
    agrees(**metrics.compute())
