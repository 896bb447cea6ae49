"""Attention from compiled score functions, which rushlight lacks."""

from ...compat.refusals import refusal

flex_attention, create_block_mask = (
    refusal(name, "rushlight compiles no attention kernels; pass a mask to scaled_dot_product_attention")
    for name in ("flex_attention", "create_block_mask")
)


class BlockMask:
    """For annotations and `isinstance`. Nothing is one."""
