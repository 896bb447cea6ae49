"""The digits example learns, and reads MNIST's format."""

import gzip
import math
import re
import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

import rushlight

DIGITS = Path(__file__).parents[1] / "docs" / "examples" / "digits.py"


@pytest.fixture
def digits(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(DIGITS), *map(str, arguments)])
        runpy.run_path(str(DIGITS), run_name="__main__")
        return capsys.readouterr().out

    return run


def write_bars(folder, zipped=False):
    """Noisy images in MNIST's format, with a bright row at the label."""
    random = np.random.default_rng(0)
    for part, count in (("train", 200), ("t10k", 50)):
        labels, images = random.integers(0, 10, count, np.uint8), random.integers(0, 64, (count, 10, 6), np.uint8)
        images[np.arange(count), labels] = 255
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            data = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
            (folder / f"{part}-{name}-ubyte{'.gz' * zipped}").write_bytes(gzip.compress(data) if zipped else data)
    return folder


def score(output):
    return tuple(map(int, re.search(r"Held out: (\d+) of (\d+)", output).groups()))


def test_it_reads_97_percent_of_real_digits(digits):
    output = digits()
    correct, total = score(output)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert total == 359 and correct / total >= 0.97
    assert len(losses) > 5 and losses[-1] < losses[0] / 10


@pytest.mark.parametrize("zipped", [False, True])
def test_idx_files(digits, tmp_path, zipped):
    output = digits(write_bars(tmp_path, zipped), "--epochs", 10)
    assert "200 images of 10 by 6" in output and score(output) == (50, 50)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_that_was_cut_short(digits, tmp_path, zipped):
    (file,) = write_bars(tmp_path, zipped).glob("t10k-images*")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(SystemExit, match=re.escape(str(file))):
        digits(tmp_path)


def test_a_folder_without_the_files(digits, tmp_path):
    with pytest.raises(SystemExit, match=r"cannot read .*train-images"):
        digits(tmp_path)


def test_without_scikit_learn(digits, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(SystemExit, match="pip install scikit-learn"):
        digits()


def test_a_nan_loss_stops_it(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(rushlight.nn.functional, "nll_loss", lambda output, labels: output.sum() * math.nan)
    with pytest.raises(SystemExit, match="NaN at step 1 of epoch 1"):
        digits(write_bars(tmp_path))
