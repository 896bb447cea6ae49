"""Classify an image with ResNet-18. This is plain PyTorch code.

rushlight run docs/examples/resnet.py photo.jpg
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import snapshot_download
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn

MODEL = "timm/resnet18.a1_in1k"


def convolution(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))

    def forward(self, x):
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


class ResNet18(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.conv1, self.bn1 = convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, 2), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256, 2), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512, 2), Block(512, 512))
        self.fc = nn.Linear(512, classes)

    def forward(self, x):
        x = F.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


def load(name):
    """The model, and how its images were prepared, from a folder or from Hugging Face."""
    files = ["config.json", "model.safetensors"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    model = ResNet18(config["num_classes"])
    model.load_state_dict(load_file(folder / "model.safetensors"))
    return model.eval(), config["pretrained_cfg"]


def prepare(image, recipe):
    """A batch of one image: its middle square, scaled and standardised."""
    side = recipe["input_size"][-1]
    image = ImageOps.exif_transpose(image).convert("RGB")
    square = ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC, bleed=(1 - recipe["crop_pct"]) / 2)
    pixels = torch.from_numpy(np.array(square)) / 255
    return ((pixels - torch.tensor(recipe["mean"])) / torch.tensor(recipe["std"])).permute(2, 0, 1)[None]


def main():
    parser = argparse.ArgumentParser(description="Print the five likeliest ImageNet classes of an image.")
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--labels", type=Path, help="a file with the name of each class on its own line")
    options = parser.parse_args()

    model, recipe = load(options.model)
    labels = options.labels and options.labels.read_text(encoding="utf-8").splitlines()
    with torch.no_grad(), Image.open(options.image) as image:
        chances, classes = model(prepare(image, recipe))[0].softmax(0).topk(5)
    for chance, index in zip(chances.tolist(), classes.tolist()):
        print(f"{chance:6.1%}  {labels[index] if labels else f'class {index}'}")


if __name__ == "__main__":
    main()
