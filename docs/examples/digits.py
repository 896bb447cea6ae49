"""Train a small convolutional network to read handwritten digits.

    python docs/examples/digits.py [FOLDER]

FOLDER holds MNIST's four idx files, gzipped or not. With no FOLDER it uses the 1,797 images of 8 by 8 pixels that
come with scikit-learn (E. Alpaydin and C. Kaynak's, from the UCI repository), and holds a fifth of them out.
"""

import argparse
import gzip
import math
import sys
import time
import zlib
from pathlib import Path

import numpy as np

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.utils.data import DataLoader, TensorDataset, random_split

BATCH = 64
IMAGES_TO_SEE = 15_000  # by default, it trains for as many epochs as it takes to see this many


def read_idx(path: Path, dims: int) -> torch.Tensor:
    """An idx file of bytes: 0, 0, 8, the number of dims, a big-endian size for each, and then the data."""
    if not path.exists() and (zipped := path.with_name(f"{path.name}.gz")).exists():
        path = zipped
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        sys.exit(f"digits: cannot read {path}: {error}; name a folder with MNIST's four files")
    start = 4 + 4 * dims
    shape = [int.from_bytes(data[at : at + 4], "big") for at in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, dims]) or not 0 < len(data) - start == math.prod(shape):
        sys.exit(f"digits: {path} is not a whole idx file of bytes with {dims} dims; download it again")
    return torch.tensor(np.frombuffer(data, np.uint8, offset=start)).view(shape)


def mnist(folder: Path, part: str) -> TensorDataset:
    images = read_idx(folder / f"{part}-images-idx3-ubyte", 3)
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte", 1)
    if len(images) != len(labels) or labels.max() > 9:
        sys.exit(f"digits: the {part} labels in {folder} are not one digit for each image; download them again")
    return TensorDataset(images.unsqueeze(1) / 255, labels.long())


def bundled_digits() -> TensorDataset:
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        sys.exit("digits: the bundled images come with scikit-learn; pip install scikit-learn, or name an MNIST folder")
    digits = load_digits()
    return TensorDataset(torch.tensor(digits.images).float().unsqueeze(1) / 16, torch.tensor(digits.target).long())


class Net(nn.Module):
    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16)
        self.conv2, self.norm2 = nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32)
        self.dropout = nn.Dropout(0.25)
        self.fc1 = nn.Linear(32 * (height // 2) * (width // 2), 128)
        self.fc2 = nn.Linear(128, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.relu(self.norm1(self.conv1(x)))
        x = F.max_pool2d(F.relu(self.norm2(self.conv2(x))), 2)
        x = F.relu(self.fc1(self.dropout(x.flatten(1))))
        return F.log_softmax(self.fc2(x), dim=1)


def train(model: nn.Module, loader: DataLoader, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, epochs=epochs, steps_per_epoch=len(loader))
    model.train()
    for epoch in range(1, epochs + 1):
        losses = []
        for step, (images, labels) in enumerate(loader, 1):
            loss = F.nll_loss(model(images), labels)
            if loss.isnan():
                sys.exit(f"digits: the loss is NaN at step {step} of epoch {epoch}; try a lower learning rate")
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
            if step % 100 == 0 or step == len(loader):
                print(f"epoch {epoch:2}/{epochs}  step {step:3}/{len(loader)}  loss {np.mean(losses):.4f}", flush=True)
                losses.clear()


@torch.no_grad()
def count_correct(model: nn.Module, loader: DataLoader) -> int:
    model.eval()
    return sum((model(images).argmax(dim=1) == labels).sum().item() for images, labels in loader)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="where MNIST's files are")
    parser.add_argument("--epochs", type=int, help=f"by default, enough to see {IMAGES_TO_SEE:,} images")
    parser.add_argument("--seed", type=int, default=0, help="decides the split, the first weights and the shuffling")
    args = parser.parse_args()
    if args.epochs is not None and args.epochs < 1:
        parser.error(f"--epochs is {args.epochs}; pass 1 or more")

    torch.manual_seed(args.seed)
    if args.folder is None:
        training, held_out = random_split(bundled_digits(), [0.8, 0.2])
    else:
        training, held_out = mnist(args.folder, "train"), mnist(args.folder, "t10k")
    _, height, width = training[0][0].shape
    print(f"Training on {len(training):,} images of {height} by {width} pixels.")
    print("The first run compiles the kernels, which takes a while; later runs load them from disk.", flush=True)

    start, model = time.perf_counter(), Net(height, width)
    train(model, DataLoader(training, BATCH, shuffle=True), args.epochs or math.ceil(IMAGES_TO_SEE / len(training)))
    correct, total = count_correct(model, DataLoader(held_out, 256)), len(held_out)
    print(f"Held out: {correct:,} of {total:,} right ({correct / total:.1%}), in {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
