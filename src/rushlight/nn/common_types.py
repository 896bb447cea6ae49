"""Names for annotating the arguments of layers: one value, or one for each dim."""

from typing import TypeAlias

_size_any_t: TypeAlias = int | tuple[int, ...]
_size_any_opt_t: TypeAlias = int | tuple[int | None, ...] | None
_ratio_any_t: TypeAlias = float | tuple[float, ...]
_size_1_t = _size_2_t = _size_3_t = _size_4_t = _size_5_t = _size_6_t = _size_any_t
_size_2_opt_t = _size_3_opt_t = _size_any_opt_t
_ratio_2_t = _ratio_3_t = _ratio_any_t
