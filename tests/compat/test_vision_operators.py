"""torchvision's compiled operators, against loops that follow their definitions."""

import itertools
import math

import pytest

import rushlight as torch
from rushlight.compat.torchvision import boxes, deformable, regions
from rushlight.compat.torchvision import operators as ops
from rushlight.nn import functional as F
from rushlight.testing import assert_close

# Inside, over each border, smaller than a cell, off the map, and far larger than the map.
ROIS = [
    [0, 1.3, 2.1, 9.6, 8.2], [1, -5, -3.3, 6.2, 4], [1, 7, 5, 19.4, 16], [0, 4.2, 4.2, 4.6, 4.5], [1, 40, 40, 50, 55],
    [0, -90.3, -70.1, 120, 133],
]  # fmt: skip
POOLS = {
    "roi_align": lambda x, rois: ops.roi_align(x, rois, 0.5, 2, 3, -1, True),
    "roi_pool": lambda x, rois: ops.roi_pool(x, rois, 0.5, 2, 3)[0],
    "ps_roi_align": lambda x, rois: ops.ps_roi_align(x, rois, 0.5, 2, 3, 2)[0],
    "ps_roi_pool": lambda x, rois: ops.ps_roi_pool(x, rois, 0.5, 2, 3)[0],
}
each_pool = pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def sample(image, y, x):
    """Bilinear, with zeros around the image."""
    _, height, width = image.shape
    down, across = (1 - (torch.arange(n, dtype=image.dtype) - at).abs() for n, at in ((height, y), (width, x)))
    return down.relu() @ image @ across.relu()


def aligned_bin(image, box, i, j, ratio, aligned):
    _, height, width = image.shape
    x1, y1, x2, y2 = (each * 0.5 - 0.5 * aligned for each in box)
    places = []
    for start, end, number, bins in ((y1, y2, i, 2), (x1, x2, j, 3)):
        step = (end - start if aligned else max(end - start, 1)) / bins
        count = ratio if ratio > 0 else math.ceil(step)
        places.append([start + (number + (k + 0.5) / count) * step for k in range(count)])
    total = image.new_zeros(len(image))
    for y, x in itertools.product(*places):
        if -1 <= y <= height and -1 <= x <= width:
            total += sample(image, min(max(y, 0), height - 1), min(max(x, 0), width - 1))
    return total / (len(places[0]) * len(places[1]))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("ratio", [-1, 0, 1, 3])
def test_roi_align(ratio, aligned):
    x = normal(2, 2, 6, 7)
    result = ops.roi_align(x, doubles(ROIS), 0.5, 2, 3, ratio, aligned)
    assert result.is_contiguous()
    for (k, (image, *box)), i, j in itertools.product(enumerate(ROIS), range(2), range(3)):
        assert_close(result[k, :, i, j], aligned_bin(x[image], box, i, j, ratio, aligned))


def test_a_vast_region_costs_no_more_than_the_map():
    result = ops.roi_align(torch.ones(1, 1, 4, 4).double(), doubles([[0, -5e7, -5e7, 5e7, 5e7]]), 1, 1, 1, 0, False)
    assert result.item() == pytest.approx(25 / 1e16, rel=1e-12, abs=0)


def test_ps_roi_align_reads_each_bin_from_its_own_channels():
    x, rois = normal(2, 12, 6, 7), doubles(ROIS)
    result, channels = ops.ps_roi_align(x, rois, 0.5, 2, 3, -1)
    assert_close(channels, torch.arange(12, dtype=torch.int32).view(2, 2, 3).expand(len(ROIS), -1, -1, -1))
    assert_close(result, ops.roi_align(x, rois, 0.5, 2, 3, -1, True).gather(1, channels.long()))


def test_roi_pool():
    x = normal(1, 3, 9, 9)
    rois = doubles([[0, 1, 3, 14.9, 12], [0, 30, 30, 40, 40]])  # halves round away from zero
    result, places = ops.roi_pool(x, rois, 0.5, 2, 3)
    assert_close(result[:1], F.adaptive_max_pool2d(x[..., 2:7, 1:8], (2, 3)))
    assert_close(result[0].flatten(1), x[0].flatten(1).gather(1, places[0].flatten(1).long()))
    assert places.dtype is torch.int32
    assert (result[1] == 0).all() and (places[1] == -1).all()


def test_roi_pool_takes_the_first_maximum_and_keeps_nan():
    x = torch.tensor([[[[0, 5.0], [5, 5]], [[9, 1], [math.nan, 1]]]])
    result, places = ops.roi_pool(x, torch.tensor([[0, 0, 0, 1, 1.0]]), 1, 1, 1)
    assert places.flatten().tolist() == [1, 2]
    assert_close(result.flatten(), torch.tensor([5, math.nan]), equal_nan=True)


def test_ps_roi_pool():
    x = normal(1, 12, 9, 9)
    result, channels = ops.ps_roi_pool(x, doubles([[0, 1, 2, 8, 7]]), 1, 2, 3)
    assert_close(result, F.adaptive_avg_pool2d(x[..., 2:7, 1:8], (2, 3)).gather(1, channels.long()))
    whole, _ = ops.ps_roi_pool(x, doubles([[0, 0, 0, 9, 9]]), 1, 1, 1)
    assert_close(whole, x[..., :-1, :-1].mean((2, 3), keepdim=True))


@each_pool
def test_pool_gradients(pool):
    assert torch.autograd.gradcheck(lambda x: pool(x, doubles(ROIS)), normal(2, 6, 3, 4).requires_grad_())


@each_pool
def test_pooling_in_parts_changes_nothing(pool, monkeypatch):
    x = normal(2, 6, 6, 7)
    whole = pool(x, doubles(ROIS))
    monkeypatch.setattr(regions, "SCRATCH", 1000)
    assert_close(pool(x, doubles(ROIS)), whole)


@each_pool
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_pools_of_half_types(pool, dtype):
    x, rois = normal(2, 6, 6, 7).to(dtype), doubles(ROIS).to(dtype)
    assert_close(pool(x, rois), pool(x.float(), rois.float()).to(dtype))


@each_pool
@pytest.mark.parametrize("batch", [0, 2])
def test_no_regions(pool, batch):
    x = torch.ones(batch, 6, 4, 4, requires_grad=True)
    result = pool(x, torch.zeros(0, 5))
    assert (len(result), *result.shape[2:]) == (0, 2, 3)
    result.sum().backward()
    assert_close(x.grad, torch.zeros_like(x))


@each_pool
@pytest.mark.parametrize(
    ("rois", "message"),
    [
        (torch.zeros(1, 4), r"shape \(K, 5\)"),
        (torch.zeros(1, 5).double(), "one dtype"),
        (torch.tensor([[2, 0, 0, 1, 1.0]]), "2 images"),
        (torch.tensor([[0, 0, 0, 1, math.nan]]), "nan"),
    ],
)
def test_bad_regions(pool, rois, message):
    with pytest.raises(RuntimeError, match=message):
        pool(torch.ones(2, 6, 4, 4), rois)


def iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


@pytest.mark.parametrize("count", [0, 1, 200])
@pytest.mark.parametrize("threshold", [0, 0.25, 0.5, 1])
def test_nms_with_tied_scores_and_overlaps_at_the_threshold(count, threshold):
    starts, scores = torch.randint(8, (count, 2)), torch.randint(5, (count,))
    dets = torch.cat([starts, starts + torch.randint(1, 5, (count, 2))], 1)
    kept = []
    for k in sorted(range(count), key=lambda k: -scores[k].item()):
        if all(iou(dets[k].tolist(), dets[better].tolist()) <= threshold for better in kept):
            kept.append(k)
    assert_close(ops.nms(dets.float(), scores.float().requires_grad_(), threshold), torch.tensor(kept).long())
    assert ops.qnms(dets.byte(), scores.byte(), threshold).tolist() == kept


def test_nms_keeps_boxes_without_area_and_checks_its_operands():
    assert ops.nms(torch.zeros(2, 4), torch.tensor([1.0, 2]), 0.5).tolist() == [1, 0]
    with pytest.raises(RuntimeError, match="scores of shape"):
        ops.nms(torch.zeros(2, 4), torch.zeros(3), 0.5)


def test_box_iou_rotated(monkeypatch):
    monkeypatch.setattr(boxes, "SCRATCH", 1)
    octagon = 8 * (math.sqrt(2) - 1)
    others = [[0, 0, 2, 2, 90], [0, 0, 2, 2, 45], [1, 0, 2, 2, 0], [2, 0, 2, 2, 0], [0, 0, 1, 1, 30], [0, 0, 0, 0, 0]]
    expected = torch.tensor([[1, octagon / (8 - octagon), 1 / 3, 0, 1 / 4, 0]])
    assert_close(ops.box_iou_rotated(doubles([[0, 0, 2, 2, 0]]), doubles(others)), expected)
    assert_close(ops.box_iou_rotated(doubles(others), doubles([[0, 0, 2, 2, 0]])), expected.T)
    # Angles are counter-clockwise on a screen, where y points down.
    found = ops.box_iou_rotated(doubles([[0, 0, 10, 1, 45]]), doubles([[2, -2, 1, 1, 45], [2, 2, 1, 1, 45]]))
    assert_close(found, torch.tensor([[0.1, 0]]))
    assert ops.box_iou_rotated(doubles(others), torch.zeros(0, 5)).shape == (6, 0)


def deform(x, weight, offset, mask, bias, use_mask=True):
    return ops.deform_conv2d(x, weight, offset, mask, bias, 2, 1, 1, 0, 1, 2, 2, 3, use_mask)


def deform_operands(batch):
    return normal(batch, 6, 3, 4), normal(4, 3, 3, 2), normal(batch, 36, 2, 2), normal(batch, 18, 2, 2), normal(4)


def test_deform_conv2d_without_offsets_is_a_convolution():
    x, weight, offset, _, bias = deform_operands(2)
    result = deform(x, weight, offset * 0, torch.zeros(2, 1), bias, use_mask=False)
    assert_close(result, F.conv2d(x, weight, bias, (2, 1), (1, 0), (1, 2), 2))


@pytest.mark.parametrize("scratch", [1, 1 << 20])
def test_deform_conv2d(scratch, monkeypatch):
    monkeypatch.setattr(deformable, "SCRATCH", scratch)
    x, weight, offset, mask, bias = deform_operands(2)
    expected = bias[:, None, None].repeat(2, 1, 2, 2)
    for n, c, i, j, row, column in itertools.product(*map(range, (2, 6, 3, 2, 2, 2))):
        tap, filters = c // 2 * 6 + i * 2 + j, slice(c // 3 * 2, c // 3 * 2 + 2)
        dy, dx = offset[n, 2 * tap : 2 * tap + 2, row, column]
        value = sample(x[n, c, None], row * 2 - 1 + i + dy, column + j * 2 + dx) * mask[n, tap, row, column]
        expected[n, filters, row, column] += weight[filters, c % 3, i, j] * value
    assert_close(deform(x, weight, offset, mask, bias), expected)


def test_deform_conv2d_gradients():
    assert torch.autograd.gradcheck(deform, [x.requires_grad_() for x in deform_operands(1)])


def test_deform_conv2d_of_no_images_half_types_and_wrong_shapes():
    assert deform(*deform_operands(0)).shape == (0, 4, 2, 2)
    halves = [x.half() for x in deform_operands(1)]
    assert_close(deform(*halves), deform(*[x.float() for x in halves]).half())
    x, weight, offset, mask, bias = halves
    with pytest.raises(RuntimeError, match=r"offset of shape \(1, 36, 2, 2\)"):
        deform(x, weight, offset[..., :1], mask, bias)
    with pytest.raises(RuntimeError, match="groups"):
        deform(x[:, :5], weight, offset, mask, bias)
