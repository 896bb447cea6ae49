"""torchvision's image codecs."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import rushlight as torch
from rushlight.compat.torchvision import images

UNCHANGED, GRAY, GRAY_ALPHA, RGB, RGB_ALPHA = range(5)
PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 4), dtype=np.uint8)
COLOUR = Image.fromarray(PIXELS[..., :3])


def tensor(content):
    return torch.tensor(list(content), dtype=torch.uint8)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return tensor(file.getvalue())


def opened(data):
    return Image.open(io.BytesIO(bytes(data.tolist())))


def assert_pixels(result, expected):
    np.testing.assert_array_equal(result.movedim(-3, -1).numpy(), np.atleast_3d(expected), strict=True)


def png(pixels):
    """Written by hand, since Pillow cannot write several channels of 16 bits."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    return tensor(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_in_every_mode(channels, dtype):
    top = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(top + 1, size=(6, 8, channels), dtype=dtype)
    colour = pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]
    alpha = pixels[..., -1] if channels % 2 == 0 else np.full((6, 8), top, dtype)
    data = png(pixels)
    assert_pixels(images.decode_png(data, UNCHANGED), pixels)
    assert_pixels(images.decode_png(data, RGB), colour)
    assert_pixels(images.decode_image(data, RGB_ALPHA), np.dstack([colour, alpha]))
    gray = images.decode_png(data, GRAY).numpy()[0]
    np.testing.assert_allclose(gray, colour @ [0.2989, 0.587, 0.1141], atol=1 + top * 5e-5)
    assert_pixels(images.decode_png(data, GRAY_ALPHA), np.dstack([gray, alpha]))


def test_png_with_a_palette_or_one_bit():
    image = COLOUR.quantize(9)
    indices, palette = np.asarray(image), np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    data = saved(image, "PNG", transparency=bytes(range(9)))
    assert_pixels(images.decode_png(data, UNCHANGED), indices)
    assert_pixels(images.decode_png(data, RGB), palette[indices])
    assert_pixels(images.decode_png(data, RGB_ALPHA), np.dstack([palette[indices], indices]))
    assert_pixels(images.decode_png(saved(Image.fromarray(indices > 4), "PNG"), 0), (indices > 4) * np.uint8(255))


def test_jpeg_modes():
    data = saved(Image.new("RGB", (8, 8), (200, 100, 50)), "JPEG", quality=100)
    assert images.decode_jpeg(data, UNCHANGED)[:, 0, 0].tolist() == pytest.approx([200, 100, 50], abs=1)
    assert images.decode_image(data, GRAY)[:, 0, 0].tolist() == [124]
    assert images.decode_jpeg(saved(Image.new("L", (8, 8), 77), "JPEG", quality=100), RGB)[:, 0, 0].tolist() == [77] * 3
    with pytest.raises(RuntimeError, match="no alpha"):
        images.decode_jpeg(data, RGB_ALPHA)


def test_cmyk_jpeg():
    data = saved(Image.new("CMYK", (8, 8), (255, 0, 51, 55)), "JPEG", quality=100)
    found = [images.decode_jpeg(data, mode)[:, 0, 0].tolist() for mode in (UNCHANGED, RGB, GRAY)]
    assert found == [[0, 255, 204, 200], [0, 200, 160], [136]]


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(COLOUR, format, exif=exif)
    assert_pixels(images.decode_image(data, RGB, True), ImageOps.exif_transpose(opened(data)))
    assert_pixels(images.decode_image(data, RGB), opened(data))


def test_gif():
    frames = [COLOUR.quantize(9), COLOUR.rotate(180).quantize(9)]
    expected = np.stack([frame.convert("RGB") for frame in frames])
    assert_pixels(images.decode_gif(saved(frames[0], "GIF")), expected[0])
    assert_pixels(images.decode_image(saved(frames[0], "GIF", save_all=True, append_images=frames[1:]), 0), expected)
    expected[0, np.asarray(frames[0]) == 3] = frames[0].getpalette()[15:18]
    assert_pixels(images.decode_gif(saved(frames[0], "GIF", transparency=3, background=5)), expected[0])


def test_webp():
    data = saved(Image.fromarray(PIXELS), "WEBP", lossless=True, exact=True)
    assert_pixels(images.decode_webp(data, UNCHANGED), PIXELS)
    assert_pixels(images.decode_image(data, RGB), COLOUR)
    with pytest.raises(RuntimeError, match="animation"):
        images.decode_webp(saved(COLOUR, "WEBP", save_all=True, append_images=[COLOUR.rotate(180)]), RGB)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "WEBP"])
def test_a_file_that_is_cut_short(format):
    data = saved(COLOUR, format)
    for length in (0, 5, 20, len(data) // 2, len(data) - 30):
        with pytest.raises(RuntimeError, match="decode_image"):
            images.decode_image(data[:length], UNCHANGED)


def test_bad_arguments():
    data, image = saved(COLOUR, "PNG"), torch.zeros(3, 2, 2, dtype=torch.uint8)
    for call, message in [
        (lambda: images.decode_jpeg(data, RGB), "cannot decode"),
        (lambda: images.decode_png(data, 5), "mode is 5"),
        (lambda: images.decode_png(data.float(), RGB), "1-d uint8"),
        (lambda: images.encode_png(image[:2], 6), "1 or 3"),
        (lambda: images.encode_png(image, 10), "0 to 9"),
        (lambda: images.encode_png(image[:, :0], 6), "cannot encode"),
        (lambda: images.encode_jpeg(image, 0), "1 to 100"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            call()


@pytest.mark.parametrize("channels", [1, 3])
def test_encoding(channels):
    image = torch.from_numpy(PIXELS).movedim(-1, 0)[:channels]
    assert_pixels(image, opened(images.encode_png(image, 9)))
    same = Image.fromarray(PIXELS[..., :channels].squeeze())
    assert images.encode_jpeg(image, 60).equal(saved(same, "JPEG", quality=60))


def test_a_decoded_image_can_be_written_to():
    assert not images.decode_png(saved(COLOUR.convert("L"), "PNG"), RGB).zero_().any()


def test_files(tmp_path):
    path = str(tmp_path / "bytes")
    with pytest.raises(RuntimeError, match="bytes"):
        images.read_file(path)
    images.write_file(path, tensor(b"a-b-c")[::2])
    with pytest.raises(RuntimeError, match="uint8"):
        images.write_file(path, torch.zeros(3))
    assert images.read_file(path).equal(tensor(b"abc"))
