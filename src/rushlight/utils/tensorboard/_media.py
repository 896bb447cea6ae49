"""Tensors as arrays, and arrays as pictures and sound."""

from __future__ import annotations

import io
import wave
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from ...core.dtypes import bfloat16
from ...core.tensor import Tensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Values: TypeAlias = "Tensor | np.ndarray | np.generic | float | Sequence[Values]"


def array_of(name: str, x: Values) -> np.ndarray:
    if isinstance(x, Tensor):
        x = (x.float() if x.dtype is bfloat16 else x).numpy(force=True)
    array = np.array([array_of(name, each) for each in x]) if isinstance(x, (list, tuple)) else np.asarray(x)
    if array.dtype.kind not in "biuf":
        raise NotImplementedError(f"{name}: got {type(x).__name__} of {array.dtype}; pass real numbers")
    return array


def pixels_of(name: str, x: Values, dataformats: str, order: str = "NHWC") -> np.ndarray:
    """Bytes, with their dims in `order` and 3 or 4 channels. Other dtypes run from 0 to 1."""
    array, given = array_of(name, x), dataformats.upper()
    if not (array.ndim == len(given) == len(set(given)) and {"H", "W"} <= set(given) <= set(order)):
        raise AssertionError(
            f"{name}: the shape {list(array.shape)} does not fit {dataformats!r}; name each dim once, from {order!r}"
        )
    missing = "".join(dim for dim in order if dim not in given)
    array = array.reshape(array.shape + (1,) * len(missing)).transpose([(given + missing).index(dim) for dim in order])
    if (channels := np.size(array, -1)) not in (1, 3, 4):
        raise AssertionError(f"{name}: as {dataformats!r}, the images have {channels} channels; pass 1, 3 or 4")
    if array.dtype != np.uint8:
        array = np.nan_to_num(array.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    return array.repeat(3, -1) if channels == 1 else array


def sheet_of(images: np.ndarray, columns: int = 8, rows: int | None = None) -> Image.Image:
    """A batch of images side by side."""
    count, height, width, channels = images.shape
    columns = min(columns, count)
    rows = rows or -(-count // columns)
    cells = np.pad(images, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return Image.fromarray(grid.reshape(rows * height, columns * width, channels))


def with_boxes(picture: Image.Image, boxes: np.ndarray, labels: Sequence[str] | None, scale: float) -> Image.Image:
    pen = ImageDraw.Draw(picture)
    for number, (left, top, right, bottom) in enumerate(boxes.tolist()):
        pen.line([(left, top), (left, bottom), (right, bottom), (right, top), (left, top)], "red", 2)
        if labels is not None:
            pen.text((left + 2, bottom - 2), labels[number], "red", anchor="ld")
    return picture.resize((int(picture.width * scale), int(picture.height * scale)), Image.Resampling.LANCZOS)


def rendered(figure: Figure, close: bool) -> np.ndarray:
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.array(canvas.buffer_rgba())[..., :3]
    if close:
        pyplot.close(figure)
    return pixels


def encoded(picture: Image.Image, format: str = "PNG", **options: object) -> bytes:
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def wav_of(samples: np.ndarray, rate: int) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, rate, len(samples), "NONE", ""))
        sound.writeframes((samples.astype(np.float32).clip(-1, 1) * 32767).astype(np.int16).tobytes())
    return file.getvalue()
