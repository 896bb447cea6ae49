"""Event files and the profiler's schedule agree with PyTorch's."""

import inspect
import io
import itertools

import numpy as np
import pytest
import torch
import torch.utils.tensorboard
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.util.tensor_util import make_ndarray

import rushlight
import rushlight.utils.tensorboard

RANDOM = np.random.default_rng(0)
NORMAL, UNIFORM = RANDOM.normal(size=500).astype(np.float32), RANDOM.random((10, 3, 4, 5), np.float32)
CALLS = [
    ("add_scalar", [NORMAL[:1]], {}),
    ("add_scalar", [NORMAL[:1]], {"new_style": True, "double_precision": True}),
    ("add_tensor", [UNIFORM], {}),
    ("add_text", ["*é*"], {}),
    ("add_histogram", [NORMAL], {}),
    ("add_histogram", [NORMAL], {"bins": "auto"}),
    ("add_histogram", [NORMAL], {"bins": 7}),
    ("add_histogram", [NORMAL], {"max_bins": 30}),
    ("add_histogram_raw", [0, 2, 3, 4, 5, [1, 2], [2, 1]], {}),
    ("add_image", [UNIFORM[0] * 2 - 0.5], {}),
    ("add_image", [UNIFORM[0, 0]], {"dataformats": "HW"}),
    ("add_image", [(UNIFORM[0].T * 255).astype(np.uint8)], {"dataformats": "WHC"}),
    ("add_images", [UNIFORM], {}),
    ("add_images", [UNIFORM[:3, :1]], {}),
    ("add_mesh", [UNIFORM[:2, :, :3, 0]], {}),
    ("add_audio", [UNIFORM.ravel()], {"sample_rate": 8000}),
    ("add_pr_curve", [NORMAL > 0, UNIFORM.ravel()[:500]], {"num_thresholds": 11}),
]


def logged(library, folder, method, args, options):
    with library.utils.tensorboard.SummaryWriter(folder) as writer:
        tensors = [library.tensor(x) if isinstance(x, np.ndarray) else x for x in args]
        getattr(writer, method)("a b/c", *tensors, global_step=3, walltime=5.0, **options)
    _, event = LegacyEventFileLoader(str(*folder.iterdir())).Load()
    (value,) = event.summary.value
    kind = value.WhichOneof("value")
    content = getattr(value, kind)
    if kind == "image":
        content = np.array(Image.open(io.BytesIO(content.encoded_image_string)))
    elif kind == "tensor":
        content = make_ndarray(content)
    elif kind == "histo":
        totals = content.min, content.max, content.num, content.sum, content.sum_squares
        content = np.array([*totals, *content.bucket, *content.bucket_limit])
    elif kind == "audio":
        content = np.frombuffer(content.encoded_audio_string, np.int16)
    return (event.step, event.wall_time, value.tag, kind, value.metadata.plugin_data.plugin_name), np.asarray(content)


@pytest.mark.parametrize(("method", "args", "options"), CALLS)
def test_records(tmp_path, method, args, options):
    (head, ours), (their_head, theirs) = [
        logged(library, tmp_path / library.__name__, method, args, options) for library in (rushlight, torch)
    ]
    assert (head, ours.shape, ours.dtype) == (their_head, theirs.shape, theirs.dtype)
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    else:
        np.testing.assert_array_equal(ours, theirs)


def test_signatures():
    def signatures(library):
        writer, profiler = library.utils.tensorboard.SummaryWriter, library.profiler
        functions = [getattr(writer, name) for name in dir(writer) if name[0] != "_"]
        functions += [writer, profiler.profile, profiler.schedule, profiler.tensorboard_trace_handler]
        functions += [library.autograd.profiler.profile, library.autograd.profiler.EventList.table]
        return [[(x.name, x.kind, x.default) for x in inspect.signature(f).parameters.values()] for f in functions]

    assert signatures(rushlight) == signatures(torch)


def test_schedules():
    names = "wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait"
    for counts in itertools.product([0, 2], [1, 2], [1, 3], [0, 2], [0, 3], [0, 1]):
        ours, theirs = [library.profiler.schedule(**dict(zip(names, counts))) for library in (rushlight, torch)]
        assert [ours(step).name for step in range(25)] == [theirs(step).name for step in range(25)]
