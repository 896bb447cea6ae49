"""The operators of `torch.ops.image`, through Pillow. A decoded image is (C, H, W), stored with channels last."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import ExifTags, GifImagePlugin, Image, ImageSequence, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.tensor import Array, Tensor
from ...ops.convert import from_numpy

__all__ = [
    "decode_gif", "decode_image", "decode_jpeg", "decode_png", "decode_webp", "encode_jpeg", "encode_png", "read_file",
    "write_file",
]  # fmt: skip

_UNCHANGED, _GRAY, _GRAY_ALPHA, _RGB, _RGB_ALPHA = _MODES = range(5)  # the others are their number of channels
_GRAY_WEIGHTS = (9794, 19234, 3740)  # torchvision's 0.2989, 0.587 and the rest, in 15 bits

# For each EXIF orientation: whether to swap rows and columns, and then which dims to flip.
_ORIENTATIONS = {
    2: (False, [-1]), 3: (False, [-2, -1]), 4: (False, [-2]), 5: (True, []), 6: (True, [-1]), 7: (True, [-2, -1]),
    8: (True, [-2]),
}  # fmt: skip

_Reader = Callable[[bytes, int], tuple[Image.Image, Array]]


def _bytes(name: str, data: Tensor) -> bytes:
    if require_tensor(name, data, "data").dtype is not dtypes.uint8 or data.ndim != 1:
        raise RuntimeError(f"{name}: got {data.dtype} of shape {list(data.shape)}; pass a file's bytes as 1-d uint8")
    return data.numpy().tobytes()


def read_file(filename: str) -> Tensor:
    """A file's bytes."""
    try:
        content = bytearray(Path(filename).read_bytes())
    except OSError as error:
        raise RuntimeError(f"read_file: {error}; pass the path of a readable file") from error
    if not content:
        raise RuntimeError(f"read_file: {filename!r} is empty; pass a file that holds data")
    return from_numpy(np.frombuffer(content, np.uint8))


def write_file(filename: str, data: Tensor) -> None:
    """Make these bytes the content of a file."""
    try:
        Path(filename).write_bytes(_bytes("write_file", data))
    except OSError as error:
        raise RuntimeError(f"write_file: {error}; pass a path that can be written") from error


def _converted(pixels: Array, mode: int) -> Array:
    """Pixels of 1 to 4 channels, with the channels of a mode."""
    channels = pixels.shape[-1]
    if mode in (_UNCHANGED, channels):
        return pixels
    colour, alpha = np.split(pixels, [3 if channels > 2 else 1], -1)
    if mode >= _RGB:
        colour = np.broadcast_to(colour, (*colour.shape[:-1], 3))
    elif channels > 2:  # libpng rounds 16 bits, and cuts 8 short
        sums = colour @ np.array(_GRAY_WEIGHTS, np.uint32)[:, None] + (pixels.itemsize - 1 << 14)
        colour = (sums >> 15).astype(pixels.dtype)
    if mode in (_GRAY, _RGB):
        return colour
    return np.concatenate([colour, alpha if alpha.size else ~np.zeros_like(colour[..., :1])], -1)


def _png(data: bytes, mode: int) -> tuple[Image.Image, Array]:
    def unpacked(layout: str) -> Array:
        again = PngImagePlugin.PngImageFile(io.BytesIO(data))
        again.tile = [tile._replace(args=layout) for tile in again.tile]
        return np.asarray(again)

    image = PngImagePlugin.PngImageFile(io.BytesIO(data))
    # Pillow drops the low bytes of several 16-bit channels, but it can be told to unpack them in another way.
    if (layout := image.tile[0].args) == "LA;16B":
        pixels = unpacked("RGBA").view(">u2").astype(np.uint16)
    elif layout in ("RGB;16B", "RGBA;16B"):
        pixels = np.asarray(image, np.uint16) << 8 | unpacked(f"{image.mode};16L")
    elif image.mode == "P" and mode != _UNCHANGED:
        pixels = np.asarray(image.convert("RGBA"))
    else:
        pixels = np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
    return image, _converted(pixels, mode)


def _jpeg(data: bytes, mode: int) -> tuple[Image.Image, Array]:
    if mode in (_GRAY_ALPHA, _RGB_ALPHA):
        raise RuntimeError("decode_jpeg: a JPEG has no alpha channel; pass the mode UNCHANGED, GRAY or RGB")
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    if mode == _GRAY:
        image.draft("L", None)  # the file's own luma, with no detour through RGB
    pixels = np.atleast_3d(np.asarray(image.convert("L" if mode == _GRAY else "RGB") if mode else image))
    return image, ~pixels if pixels.shape[-1] == 4 else pixels  # CMYK is stored inverted, and Pillow undoes that


def _gif(data: bytes, mode: int) -> tuple[Image.Image, Array]:
    image = GifImagePlugin.GifImageFile(io.BytesIO(data))
    palette, start = image.global_palette, 3 * image.info.get("background", 0)
    background = np.frombuffer(bytes(palette.palette[start : start + 3] if palette else b"").ljust(3, b"\0"), np.uint8)
    frames = np.stack([np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)])
    frames[frames[..., 3] == 0, :3] = background
    return image, _converted(frames if len(frames) > 1 else frames[0], mode or _RGB)


def _webp(data: bytes, mode: int) -> tuple[Image.Image, Array]:
    image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    if image.n_frames > 1:
        raise RuntimeError(f"decode_webp: the file is an animation of {image.n_frames} frames; read it with Pillow")
    return image, _converted(np.asarray(image), mode)


def _decoded(name: str, read: _Reader, data: bytes, mode: int, upright: bool = False) -> Tensor:
    if mode not in _MODES:
        raise RuntimeError(f"{name}: mode is {mode!r}; pass the value of an ImageReadMode, from 0 to 4")
    try:
        image, pixels = read(data, mode)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if upright else 1
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error) as error:
        raise RuntimeError(f"{name}: cannot decode these {len(data)} bytes ({error}); pass a whole file") from error
    result = from_numpy(np.require(pixels, requirements=["C", "W"])).movedim(-1, -3)
    swap, flips = _ORIENTATIONS.get(orientation, (False, []))
    result = result.mT if swap else result
    return result.flip(flips) if flips else result


def decode_png(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """uint8, or uint16 for a file of 16 bits. Unchanged, a file with a palette gives its indices."""
    return _decoded("decode_png", _png, _bytes("decode_png", data), mode, apply_exif_orientation)


def decode_jpeg(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """Unchanged, a CMYK file gives its four channels as they are stored."""
    return _decoded("decode_jpeg", _jpeg, _bytes("decode_jpeg", data), mode, apply_exif_orientation)


def decode_gif(encoded_data: Tensor) -> Tensor:
    """RGB, with the background colour where it is transparent. An animation is (frames, 3, H, W)."""
    return _decoded("decode_gif", _gif, _bytes("decode_gif", encoded_data), _UNCHANGED)


def decode_webp(encoded_data: Tensor, mode: int) -> Tensor:
    """A still image. Unchanged, it is RGB or RGBA."""
    return _decoded("decode_webp", _webp, _bytes("decode_webp", encoded_data), mode)


def decode_image(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """A JPEG, PNG, GIF or WebP file, told apart by its first bytes. Only the first two have an orientation."""
    content = _bytes("decode_image", data)
    for signature, read in ((b"\xff\xd8\xff", _jpeg), (b"\x89PNG", _png), (b"GIF8", _gif), (b"RIFF", _webp)):
        if content.startswith(signature):
            return _decoded("decode_image", read, content, mode, apply_exif_orientation and read in (_jpeg, _png))
    raise RuntimeError(f"decode_image: the data starts with {content[:12]!r}; pass a JPEG, PNG, GIF or WebP file")


def _encoded(name: str, data: Tensor, format: str, **options: int) -> Tensor:
    if require_tensor(name, data).dtype is not dtypes.uint8 or data.ndim != 3 or len(data) not in (1, 3):
        raise RuntimeError(f"{name}: got {data.dtype} of shape {list(data.shape)}; pass uint8 of shape (1 or 3, H, W)")
    file = io.BytesIO()
    try:
        Image.fromarray(data.movedim(0, -1).squeeze(-1).numpy()).save(file, format, **options)
    except (OSError, ValueError, SystemError) as error:
        raise RuntimeError(f"{name}: cannot encode the shape {list(data.shape)} ({error}); resize it") from error
    return from_numpy(np.frombuffer(bytearray(file.getbuffer()), np.uint8))


def encode_png(data: Tensor, compression_level: int) -> Tensor:
    """The bytes of a PNG file of a gray or RGB image."""
    if not 0 <= compression_level <= 9:
        raise RuntimeError(f"encode_png: compression_level is {compression_level}; pass one from 0 to 9")
    return _encoded("encode_png", data, "PNG", compress_level=compression_level)


def encode_jpeg(data: Tensor, quality: int) -> Tensor:
    """The bytes of a JPEG file of a gray or RGB image."""
    if not 1 <= quality <= 100:
        raise RuntimeError(f"encode_jpeg: quality is {quality}; pass one from 1 to 100")
    return _encoded("encode_jpeg", data, "JPEG", quality=quality)
