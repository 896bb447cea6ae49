"""Element types, and their limits."""

from __future__ import annotations

import builtins
import functools

import numpy as np

__all__ = [
    "bfloat16",
    "complex64",
    "complex128",
    "dtype",
    "finfo",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "float64",
    "get_default_dtype",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "set_default_dtype",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip

# Promotion moves up through these categories.
BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class dtype:
    """The type of a tensor's elements. Each exists once, so `is` and `==` agree."""

    __module__ = "rushlight"

    def __init__(self, name: str, category: int, itemsize: int) -> None:
        self._name, self._category, self.itemsize = name, category, itemsize
        self.is_floating_point = category == FLOATING
        self.is_complex = category == COMPLEX
        self.is_signed = category != BOOLEAN and not name.startswith("u") and not name.endswith("u")
        self._is_float8 = name.startswith("float8")  # these only store numbers, and take no part in arithmetic

    @functools.cached_property
    def _numpy(self) -> np.dtype:
        if self is not bfloat16 and not self._is_float8:
            return np.dtype(self._name)
        try:
            import ml_dtypes  # half a second, so only when one of its types is used
        except ImportError as error:
            raise ImportError(f"{self._name} needs the ml_dtypes package: pip install ml_dtypes") from error
        return np.dtype(getattr(ml_dtypes, self._name))

    def to_real(self) -> dtype:
        """The type of a complex number's parts; any other type itself."""
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> dtype:
        """The narrowest complex type that holds this floating type."""
        if self._category < FLOATING:
            raise RuntimeError(f"to_complex: {self} has no complex counterpart; use a floating dtype")
        return complex128 if self.to_real() is float64 else complex64

    def __repr__(self) -> str:
        return f"torch.{self._name}"  # programs parse and compare this text

    def __reduce__(self) -> str:
        return self._name


bool_ = dtype("bool", BOOLEAN, 1)
uint8, uint16, uint32, uint64 = (dtype(f"uint{8 * size}", INTEGER, size) for size in (1, 2, 4, 8))
int8, int16, int32, int64 = (dtype(f"int{8 * size}", INTEGER, size) for size in (1, 2, 4, 8))
float16, float32, float64 = (dtype(f"float{8 * size}", FLOATING, size) for size in (2, 4, 8))
bfloat16 = dtype("bfloat16", FLOATING, 2)
float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu = (
    dtype(f"float8_{form}", FLOATING, 1) for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
)
complex64, complex128 = (dtype(f"complex{8 * size}", COMPLEX, size) for size in (8, 16))

BY_NAME = {value._name: value for value in list(globals().values()) if isinstance(value, dtype)}


class _ByNumpy(dict[np.dtype, dtype]):
    def __missing__(self, key: np.dtype) -> dtype:
        if key.name not in BY_NAME:
            raise TypeError(f"a tensor cannot hold NumPy's {key}; convert to one of {', '.join(BY_NAME)}")
        return self.setdefault(key, BY_NAME[key.name])


FROM_NUMPY = _ByNumpy()

_PYTHON_TYPES: dict[object, dtype] = {bool: bool_, int: int64, float: float64, complex: complex128}
_default = float32


def as_dtype(name: str, value: object) -> dtype:
    """The dtype that an argument of operator `name` stands for: Python's number types are accepted too."""
    if isinstance(value, dtype):
        return value
    if isinstance(value, type) and value in _PYTHON_TYPES:
        return _PYTHON_TYPES[value]
    raise TypeError(f"{name}: {value!r} is not a dtype; pass one such as rushlight.float32")


def get_default_dtype() -> dtype:
    """The dtype that Python floats and factories such as `zeros` get."""
    return _default


def set_default_dtype(d: dtype, /) -> None:
    """Set the dtype that Python floats and factories such as `zeros` get."""
    global _default
    if not isinstance(d, dtype) or not d.is_floating_point or d._is_float8:
        raise TypeError(f"set_default_dtype: got {d!r}; pass a floating dtype of 16 bits or more")
    _default = d


class _Limits:
    dtype: str
    bits: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self.dtype == other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)


# The bits of the fraction, the least and greatest exponents, and how many fractions at the top stand for NaN.
_FORMATS = {
    float64: (52, -1022, 1023, 0), float32: (23, -126, 127, 0), bfloat16: (7, -126, 127, 0), float16: (10, -14, 15, 0),
    float8_e4m3fn: (3, -6, 8, 1), float8_e4m3fnuz: (3, -7, 7, 0), float8_e5m2: (2, -14, 15, 0),
    float8_e5m2fnuz: (2, -15, 15, 0), float8_e8m0fnu: (0, -127, 127, 0),
}  # fmt: skip


class finfo(_Limits):
    """The limits of a floating dtype, or of a complex dtype's parts."""

    def __init__(self, type: dtype | builtins.type | None = None) -> None:
        real = _default if type is None else as_dtype("finfo", type).to_real()
        if not real.is_floating_point:
            raise TypeError(f"finfo: {real} is not a floating dtype; use iinfo for integers")
        fraction, bottom, top, unused = _FORMATS[real]
        self.dtype, self.bits = real._name, 8 * real.itemsize
        self.eps: float = 2.0**-fraction
        self.max: float = (2 - (1 + unused) * self.eps) * 2.0**top
        self.smallest_normal: float = 2.0**bottom
        self.min = -self.max if real.is_signed else self.smallest_normal
        self.tiny = self.smallest_normal
        self.resolution = float(f"1e-{int(fraction * np.log10(2))}")

    def __repr__(self) -> str:
        fields = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        return f"finfo({', '.join(f'{field}={getattr(self, field):g}' for field in fields)}, dtype={self.dtype})"


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: dtype | builtins.type) -> None:
        integer = as_dtype("iinfo", type)
        if integer._category != INTEGER:
            raise TypeError(f"iinfo: {integer} is not an integer dtype; use finfo for floats")
        self.dtype, self.bits = integer._name, 8 * integer.itemsize
        self.min = -(1 << self.bits - 1) if integer.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
