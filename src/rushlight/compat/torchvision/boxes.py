"""How much boxes overlap, and which of them to keep."""

from __future__ import annotations

import numpy as np

from ...core.tensor import Array, Tensor
from ...ops.convert import from_numpy
from .operands import SCRATCH, coordinates, require_one_floating_dtype, require_shape


def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The numbers of the boxes that no better kept box overlaps by more than the threshold, best first.

    A box is (x1, y1, x2, y2). Of equal scores the earlier one counts as better.
    """
    require_shape("nms", "boxes", dets, "K", 4)
    require_shape("nms", "scores", scores, len(dets))
    require_one_floating_dtype("nms", boxes=dets, scores=scores)
    order = scores.detach().argsort(descending=True, stable=True).numpy()
    starts, ends = np.ascontiguousarray(coordinates(dets)[order].T).reshape(2, 2, len(order))
    kept = np.ones(len(order), bool)
    threshold = np.float64(iou_threshold)  # a Python float would be rounded to the boxes' dtype
    with np.errstate(all="ignore"):
        areas = (ends - starts).prod(0)
        for best in range(len(order)):
            if kept[best]:
                rest = slice(best + 1, None)
                sides = np.minimum(ends[:, rest], ends[:, best, None])
                sides -= np.maximum(starts[:, rest], starts[:, best, None])
                width, height = np.maximum(sides, 0, out=sides)
                shared = width * height
                kept[rest] &= ~(shared / (areas[best] + areas[rest] - shared) > threshold)
    return from_numpy(order[kept])


def qnms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """`nms` for the integers of quantized tensors. Their scales change neither an overlap nor the order."""
    return nms(dets.float(), scores.float(), iou_threshold)


def box_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Intersection over union for every pair of boxes (centre x, centre y, width, height, degrees), in float32."""
    require_shape("box_iou_rotated", "boxes1", boxes1, "N", 5)
    require_shape("box_iou_rotated", "boxes2", boxes2, "M", 5)
    first, second = coordinates(boxes1.double()), coordinates(boxes2.double())
    result = np.empty((len(first), len(second)), np.float32)
    step = max(SCRATCH // 256 // max(len(second), 1), 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(first), step):
            some = first[start : start + step, None]
            shared = _shared_areas(some, second)
            union = some[..., 2] * some[..., 3] + second[:, 2] * second[:, 3] - shared
            result[start : start + step] = np.where(union <= 0, 0, shared / union)
    return from_numpy(result)


def _shared_areas(first: Array, second: Array) -> Array:
    """Seen from the second box, the outline of the first, clamped into it, encloses just what they share.

    Points are complex numbers. The clamped outline bends only where the outline crosses the line of a side.
    """
    (x, y, width, height, angle), (x2, y2, width2, height2, angle2) = (
        np.moveaxis(boxes, -1, 0)[..., None, None] for boxes in (first, second)
    )
    corners = (width * [[-1], [1], [1], [-1]] + 1j * height * [[-1], [-1], [1], [1]]) / 2
    corners = (corners * np.exp(-1j * np.radians(angle)) + x - x2 + 1j * (y - y2)) * np.exp(1j * np.radians(angle2))
    edges = np.roll(corners, -1, -2) - corners
    across, down = width2 * [-0.5, 0.5], height2 * [-0.5, 0.5]
    crossings = [np.zeros(edges.shape), (across - corners.real) / edges.real, (down - corners.imag) / edges.imag]
    points = corners + edges * np.sort(np.nan_to_num(np.concatenate(crossings, -1)).clip(0, 1))
    points = points.real.clip(-width2 / 2, width2 / 2) + 1j * points.imag.clip(-height2 / 2, height2 / 2)
    points = points.reshape(*points.shape[:2], 20)
    return np.abs((points.conj() * np.roll(points, -1, -1)).imag.sum(-1)) / 2
