"""What autocast does to the arguments of an operator on the CPU."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable

from . import dtypes
from .overriding import Arguments, Keywords
from .tensor import Tensor

# By namespace. Products run in the lower precision, and so does what PyTorch composes of them.
_LOWERED = {
    "": "addbmm addmm baddbmm bmm chain_matmul conv_tbc einsum matmul mm prelu tensordot",
    ".nn.functional": """
        conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear multi_head_attention_forward
        prelu scaled_dot_product_attention
    """,
    ".linalg": "matmul multi_dot vecdot",
}
_IN_FLOAT32 = {
    "": """
        cdist cholesky cholesky_inverse cholesky_solve fake_quantize_per_tensor_affine geqrf inverse lu lu_solve
        nanquantile orgqr ormqr pinverse polar prod qr quantile stft svd trace triangular_solve view_as_complex
    """,
    ".nn.functional": """
        adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits
        cosine_embedding_loss cross_entropy ctc_loss fractional_max_pool2d fractional_max_pool3d grid_sample
        hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss max_pool3d max_unpool2d max_unpool3d mse_loss
        multi_margin_loss multilabel_margin_loss nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss
        triplet_margin_loss
    """,
    ".linalg": """
        cholesky cholesky_ex cond eig eigh eigvals eigvalsh householder_product inv inv_ex lstsq matrix_rank qr solve
        svd svdvals tensorinv tensorsolve
    """,
    ".fft": "fft fft2 fftn hfft ifft ifft2 ifftn ihfft irfft irfft2 irfftn rfft rfft2 rfftn",
}


@functools.cache
def _is_lowered() -> dict[object, bool]:
    """For each operator that autocast knows, as a function and as a method."""
    known: dict[object, bool] = {Tensor.__matmul__: True, Tensor.__rmatmul__: True}
    for table in _LOWERED, _IN_FLOAT32:
        for path, names in table.items():
            for space in importlib.import_module(f"rushlight{path}"), *[Tensor] * (not path):
                known |= {getattr(space, name): table is _LOWERED for name in names.split() if hasattr(space, name)}
    return known


def _contracts(equation: str) -> bool:
    """Whether an einsum sums over a label that two operands share."""
    inputs, _, output = equation.partition("->")
    terms = inputs.split(",")
    return any(label.isalpha() and label not in output and sum(label in term for term in terms) > 1 for label in inputs)


def cast(value: object, dtype: dtypes.dtype) -> object:
    """Convert the floating tensors on the CPU, also in sequences and dicts. float64 is never lowered."""
    if isinstance(value, Tensor):
        is_eligible = value.dtype.is_floating_point and value.dtype is not dtypes.float64 and value.is_cpu
        return value.to(dtype) if is_eligible else value
    if type(value) is dict:
        return {key: cast(each, dtype) for key, each in value.items()}
    return type(value)([cast(each, dtype) for each in value]) if type(value) is list or type(value) is tuple else value


def caster(low: dtypes.dtype) -> Callable[[object, Arguments, Keywords], tuple[Arguments, Keywords]]:
    is_lowered = _is_lowered()

    def cast_arguments(operator: object, args: Arguments, kwargs: Keywords) -> tuple[Arguments, Keywords]:
        if operator not in is_lowered or kwargs.get("out") is not None:
            return args, kwargs
        if args and isinstance(args[0], str) and not _contracts(args[0]):
            return args, kwargs  # such an einsum is no product of matrices; it may hold the angles of rotary embeddings
        dtype = low if is_lowered[operator] else dtypes.float32
        converted: dict[int, object] = {}  # attention takes a short way when its query is its key

        def once(value: object) -> object:
            if id(value) not in converted:
                converted[id(value)] = cast(value, dtype)
            return converted[id(value)]

        return tuple(map(once, args)), {key: once(value) for key, value in kwargs.items()}

    return cast_arguments
