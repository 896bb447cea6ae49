"""Whether two contenders' results agree. They meet as NumPy arrays, since each comes from a process of its own."""

from typing import Any, NamedTuple

import numpy as np

SAMPLE_SIZE = 4001


class Sample(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    values: np.ndarray


def arrays(output: Any) -> list[np.ndarray]:
    if isinstance(output, (tuple, list)):
        return [array for part in output for array in arrays(part)]
    if output is None:
        return []
    return [output.detach().numpy() if hasattr(output, "detach") else np.asarray(output)]


def arrays_agree(ours: list[np.ndarray], theirs: list[np.ndarray], tolerance: float) -> bool:
    def same(got: np.ndarray, want: np.ndarray) -> bool:
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return False
        if np.array_equal(got, want):
            return True
        # Floats may be summed in another order.
        return want.dtype.kind == "f" and np.allclose(got, want, rtol=tolerance, atol=tolerance * np.abs(want).mean())

    return len(ours) == len(theirs) and all(map(same, ours, theirs))


def sample(tensor: Any) -> Sample:
    values = tensor.detach().flatten()[:: tensor.numel() // SAMPLE_SIZE + 1]
    values = values.double() if values.is_floating_point() else values
    return Sample(tuple(tensor.shape), str(tensor.dtype).rpartition(".")[2], values.numpy())


def samples_agree(ours: Sample, theirs: Sample, tolerance: float) -> bool:
    """Nearly every value must match: ties, and steps such as `floor`, may fall on either side."""
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if theirs.values.dtype.kind == "f":
        finite = np.abs(theirs.values[np.isfinite(theirs.values)])
        floor = tolerance * (np.median(finite) if finite.size else 0) + 1e-6
        matches = np.isclose(ours.values, theirs.values, rtol=tolerance, atol=floor, equal_nan=True)
    else:
        matches = ours.values == theirs.values
    return bool(matches.sum() >= 0.99 * matches.size)
