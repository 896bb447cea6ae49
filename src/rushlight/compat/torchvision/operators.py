"""The operators of `torch.ops.torchvision`."""

from .boxes import box_iou_rotated, nms, qnms
from .deformable import deform_conv2d
from .regions import ps_roi_align, ps_roi_pool, roi_align, roi_pool

__all__ = [
    "_cuda_version", "box_iou_rotated", "deform_conv2d", "nms", "ps_roi_align", "ps_roi_pool", "qnms", "roi_align",
    "roi_pool",
]  # fmt: skip


def _cuda_version() -> int:
    """-1, which stands for a build without CUDA."""
    return -1
