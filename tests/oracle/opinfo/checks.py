"""Which programs each check runs on an entry, and on which samples."""

import re
from functools import partial

import torch
from torch.testing._internal import common_utils
from torch.testing._internal.opinfo import core

from . import programs
from .entries import ARBITRARY

# Each list of samples would search the call stack for PyTorch's own test case, which takes longer than judging them.
common_utils.extract_test_fn = core.extract_test_fn = lambda: None

DTYPES = {
    "values": [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32, torch.float64],
    "half": [torch.float16, torch.bfloat16],
    "complex": [torch.complex64],
}
CHECKS = [*DTYPES, "errors", "forms", "grad", "gradgrad", "jvp", "vmap", "ownership", "meta", "modules", "optimizers"]


def trials(check, entry, options):
    """Pairs of a program and its samples, each `(args, kwargs)`; none if the check does not apply.

    The samples are made only when they are read, so asking costs next to nothing.
    """
    info = entry.info

    def over(program, *dtypes, **how):
        supported = [dtype for dtype in dtypes if dtype in info.supported_dtypes("cpu")]
        return [(program, _operator_samples(info, dtype, options, **how)) for dtype in supported]

    match entry.kind, check:
        case "module", "modules":
            return [(partial(programs.module, mode), _module_samples(info, mode, options)) for mode in (True, False)]
        case "optimizer", "optimizers":
            return [(programs.optimize, _optimizer_samples(info))]
        case "operator", "values" | "half" | "complex":
            return over(programs.call, *DTYPES[check])
        case "operator", "errors" if info.error_inputs_func:
            return [(programs.call, _error_samples(info, options))]
        case "operator", "ownership":
            with_gradients = over(programs.liberties, torch.float64, requires_grad=info.supports_autograd)
            return with_gradients or over(programs.liberties, torch.int64)
        case "operator", "meta":
            with_gradients = over(programs.outlines, torch.float32, requires_grad=info.supports_autograd)
            return with_gradients or over(programs.outlines, torch.int64)
        case "operator", _ if ARBITRARY.search(entry.name):
            return []
        case "operator", "forms" if not re.search("svd|eig|lstsq", entry.name):  # their results are not unique
            forms = {
                programs.call_with_out: info.supports_out,
                programs.call_method: info.method_variant,
                programs.call_in_place: info.inplace_variant,
            }
            return [trial for form in forms if forms[form] for trial in over(form, torch.float32, torch.int64)]
        case "operator", "grad" if info.supports_autograd:
            return over(partial(programs.gradient, 1), torch.float64, requires_grad=True)
        case "operator", "gradgrad" if info.supports_autograd and info.supports_gradgrad:
            return over(partial(programs.gradient, 2), torch.float64, requires_grad=True)
        case "operator", "jvp" if info.supports_autograd and info.supports_forward_ad:
            return over(programs.jvp, torch.float64, torch.int64)[:1]
        case "operator", "vmap" if "as_strided" not in entry.name:  # its result depends on the batch's layout
            return over(programs.vmap, torch.float64, torch.int64)[:1]
    return []


def _operator_samples(info, dtype, options, **how):
    torch.manual_seed(options.seed)
    source = info.reference_inputs if options.reference else info.sample_inputs
    for sample in source("cpu", dtype, set_seed=False, **how):
        if options.strided and "as_strided" not in info.name:
            sample = sample.noncontiguous()
        if not sample.kwargs.get("dropout_p"):
            yield [sample.input, *sample.args], sample.kwargs


def _error_samples(info, options):
    torch.manual_seed(options.seed)
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        yield [sample.input, *sample.args], sample.kwargs


def _module_samples(info, training, options):
    torch.manual_seed(options.seed)
    for sample in info.module_inputs_func(info, "cpu", torch.float64, requires_grad=True, training=training):
        make, run = sample.constructor_input, sample.forward_input
        random = training and ("Transformer" in info.name or make.kwargs.get("dropout"))
        if run is not None and not random:
            yield [(make.args, make.kwargs), (run.args, run.kwargs)], {}


def _optimizer_samples(info):
    for sample in info.optim_inputs_func(device="cpu", dtype=torch.float64):
        yield [], sample.kwargs
