"""Decide whether a library agrees with PyTorch on one entry."""

import numpy as np
import torch

from .checks import DTYPES, trials
from .entries import ARBITRARY, Missing
from .transport import Unusable, as_array, carry, describe, leaves, short, tensors
from .verdicts import Verdict

TOLERANCE = {"float64": 1e-7, "complex128": 1e-7, "float32": 2e-4, "complex64": 2e-4, "float16": 2e-2, "bfloat16": 1e-1}
OPTIMIZER_TOLERANCE = 1e-5  # PyTorch keeps some of an optimizer's state in float32
# Which of several equal elements they pick is unspecified, so indices count only without ties.
PICKERS = {"sort", "argsort", "topk", "kthvalue", "median", "nanmedian", "mode"}


def judge(check, entry, lib, options):
    """The verdict over all the samples, or None if none could be judged."""
    find_fault = _wrong_refusal if check == "errors" else _wrong_result
    tried, faults = 0, []
    for program, samples in trials(check, entry, options):
        for args, kwargs in samples:
            try:
                fault = find_fault(check, entry, lib, program, args, kwargs)
            except Unusable:
                continue
            except Missing as missing:
                return Verdict("missing", why=f"no {missing}")
            tried += 1
            if fault:
                faults.append(f"{describe(args)} {describe(kwargs)}: {fault}")
    if faults:
        return Verdict("wrong", tried, f"{len(faults)} of {tried} samples, first {faults[0]}")
    return Verdict("pass", tried) if tried else None


def _outcome(entry, lib, program, args, kwargs):
    """What the program returns or raises."""
    try:
        return program(entry, lib, carry(lib, args), carry(lib, kwargs))
    except Missing:
        if lib is torch:
            raise Unusable from None
        raise
    except Exception as error:
        return error


def _wrong_refusal(check, entry, lib, *sample):
    refusal = _outcome(entry, torch, *sample)
    if not isinstance(refusal, Exception) or isinstance(refusal, Unusable):
        raise Unusable
    kind = next(base for base in type(refusal).__mro__ if base.__module__ == "builtins")
    got = _outcome(entry, lib, *sample)
    unbuilt = isinstance(got, NotImplementedError) and kind is not NotImplementedError  # it is a RuntimeError too
    if isinstance(got, kind) and not unbuilt:
        return None
    return f"raised {repr(got) if isinstance(got, Exception) else 'nothing'}, expected {kind.__name__}"


def _wrong_result(check, entry, lib, program, args, kwargs):
    want = _outcome(entry, torch, program, args, kwargs)
    if isinstance(want, Exception):
        raise Unusable
    got = _outcome(entry, lib, program, args, kwargs)
    if isinstance(got, Exception):
        return f"raised {got!r}"
    if check == "ownership":
        return want - got and f"cannot {', '.join(sorted(want - got))}"

    inputs = tensors(torch, (args, kwargs))
    defined = not ARBITRARY.search(entry.name)
    if entry.name in PICKERS and not kwargs.get("stable") and inputs[0].double().unique().numel() < inputs[0].numel():
        if check in DTYPES and entry.name != "argsort":
            got, want = next(leaves(got)), next(leaves(want))
        else:
            defined = False
    least = OPTIMIZER_TOLERANCE if check == "optimizers" else 0.0
    slack = max([least, *(TOLERANCE.get(short(tensor.dtype), 0.0) for tensor in inputs)])

    got, want = list(leaves(got)), list(leaves(want))
    if len(got) != len(want):
        return f"{len(got)} results, expected {len(want)}"
    for index, (ours, theirs) in enumerate(zip(got, want)):
        if fault := _wrong_kind(lib, ours, theirs) or (defined and _wrong_value(ours, theirs, slack)):
            return f"result {index} {fault}"
    return None


def _wrong_kind(lib, got, want):
    def kind(library, value):
        return f"{short(value.dtype)}{list(value.shape)}" if isinstance(value, library.Tensor) else type(value)

    got, want = kind(lib, got), kind(torch, want)
    return None if got == want else f"is {got}, expected {want}"


def _wrong_value(got, want, slack):
    """`slack` is the tolerance of the coarsest input, which no result can beat."""
    if not isinstance(want, torch.Tensor):
        both_nan = got != got and want != want
        return None if got == want or both_nan else f"is {got!r}, expected {want!r}"
    if want.numel() == 0 or want.dtype == torch.chalf:
        return None
    ours, theirs = as_array(got), as_array(want)
    if short(want.dtype) in TOLERANCE:
        tolerance = max(TOLERANCE[short(want.dtype)], slack)
        finite = np.abs(theirs[np.isfinite(theirs)].astype(np.complex128))
        scale = max(1.0, float(finite.mean())) if finite.size else 1.0
        close = np.isclose(ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
    else:
        close = ours == theirs
    if np.all(close):
        return None
    place = np.argwhere(~np.asarray(close))[0].tolist()
    return f"at {place} is {ours[*place]!r}, expected {theirs[*place]!r}"
