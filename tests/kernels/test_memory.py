"""Kernels stay inside their buffers, and results own their memory."""

import math
import sys

import numpy as np
import pytest

import rushlight as torch
from rushlight.kernels import memory

# Every buffer that `np.empty` returns starts out as garbage, between cells that must keep their value.
GUARDED = """
    buffers = []

    def guarded(shape, dtype=float, empty=np.empty):
        if not np.dtype(dtype).itemsize:
            return empty(shape, dtype)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        buffers.append(np.full(size + 512, 0xA5, np.uint8))
        return buffers[-1][256:-256].view(dtype).reshape(shape)

    def intact():
        guards = [guard for buffer in buffers for guard in (buffer[:256], buffer[-256:])]
        buffers.clear()
        return bool(guards) and all((guard == 0xA5).all() for guard in guards)

    works()
    np.empty = guarded
"""

# `array` lies between two pages that end the process if they are touched.
FENCED = """
    import ctypes, mmap

    def fenced(array, at_end):
        page = mmap.PAGESIZE
        room = -(-array.nbytes // page) * page
        block = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        for start in (0, page + room):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(block.ctypes.data + start), ctypes.c_size_t(page), 0) == 0
        start = page + (room - array.nbytes) * at_end
        copy = block[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_nothing_outside_a_buffer_is_read_or_written(run):
    program = """
    import itertools

    rng = np.random.default_rng(0)
    shapes = [(1, 1), (1, 63), (5, 13), (17, 19), (65, 67), (3, 4097), (131, 129), (7, 3, 3), (2, 259, 263)]
    for shape, dtype, at_end in itertools.product(shapes, ["uint8", "float32"], [False, True]):
        whole = fenced(rng.integers(0, 3, shape).astype(dtype), at_end)
        for array in (whole, whole.mT, whole[..., ::2]):
            x = torch.from_numpy(array)
            assert np.array_equal(x.nonzero(), np.argwhere(array))
            assert not x.isnan().any() and not x.hasnan()
            assert np.array_equal(x.contiguous(), array)
            for k in (-shape[-2], -1, 2, shape[-1]):
                assert np.array_equal(x.triu(k), np.triu(array, k)) and np.array_equal(x.tril(k), np.tril(array, k))
            x.triu_(-3).tril_(3)
        labels = fenced(rng.integers(0, 300, whole.size), at_end)
        for weights in (None, whole.ravel()):
            counts = torch.from_numpy(labels).bincount(None if weights is None else torch.from_numpy(weights))
            assert np.array_equal(counts, np.bincount(labels, weights))
        print(intact())
    """
    assert run(GUARDED + FENCED + program, RUSHLIGHT_KERNELS="always") == ["True"] * 36


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_resized_bytes_stay_in_their_buffers_and_match_the_twin(run):
    program = """
    from rushlight import kernels

    rng = np.random.default_rng(0)
    for case in range(200):
        height, width, *size = rng.integers(1, rng.choice([10, 90]), 4).tolist()
        pixels = rng.integers(0, 256, (2, 3, height, width), np.uint8)
        x = torch.from_numpy(fenced(rng.choice([pixels, pixels // 128 * 255]), case % 2))
        options = {"mode": rng.choice(["bilinear", "bicubic"]), "antialias": bool(rng.integers(2))}
        results = []
        for kernels.threshold in 1, sys.maxsize:
            results.append(torch.nn.functional.interpolate(x.mT if case % 5 == 0 else x, size, **options))
        assert torch.equal(*results), (x.shape, size, options)
    print(intact(), "rushlight.kernels.resize" in sys.modules)
    """
    assert run(GUARDED + FENCED + program, RUSHLIGHT_KERNELS="always") == ["True", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_products_and_convolutions_stay_in_their_buffers_and_match_the_twin(run):
    program = """
    from rushlight import kernels

    def check(function, *shapes):
        operands = [torch.from_numpy(fenced(rng.integers(-3, 4, shape).astype("f"), case % 2)) for shape in shapes]
        results = []
        for kernels.threshold in 1, sys.maxsize:
            results.append(function(*operands))
        assert torch.equal(*results), (case, shapes)

    rng, F = np.random.default_rng(0), torch.nn.functional
    for case in range(40):
        m, k, n = [int(rng.integers(1, rng.choice(most))) for most in ([13, 99], [200, 900], [70, 1200])]
        check(F.linear, (m, k), (n, k), (n,))
        check(torch.addmm, (n,), (m, k), (k, n))
        height, width, side, stride = [int(rng.integers(1, most)) for most in (20, 40, 6, 4)]
        check(F.conv2d, (2, k, height, width), (m, k, 1, 1), (m,))
        check(lambda x, w: F.conv2d(x, w, None, stride, side // 2, 1, m), (2, m, height, width), (m, 1, side, side))
    print(intact())
    """
    assert run(GUARDED + FENCED + program, RUSHLIGHT_KERNELS="always") == ["True"]


@pytest.mark.parametrize("mode", ["always", "never"])
def test_a_racing_writer_cannot_push_a_result_out_of_its_buffer(run, mode):
    program = """
    cells, flags, labels = np.zeros((300, 401), np.float32), np.zeros((300, 401), bool), np.zeros(120001, np.int64)
    sys.setswitchinterval(1e-5)

    def scribble():
        while not done:
            for value in (1, 0, 300, 0, 70000, 0, -1, 0, 2**50, 0):
                cells[:], flags[:], labels[1::3] = value, value, value

    done, sound = False, True
    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for _ in range(100):
            for array in (cells, flags):
                hits = torch.from_numpy(array).nonzero().numpy()
                assert (hits >= 0).all() and (hits < array.shape).all() and (np.diff(hits @ [401, 1]) > 0).all()
            try:
                counts = torch.from_numpy(labels).bincount()
            except RuntimeError as error:
                assert str(error).startswith("bincount: ")
            else:
                assert counts.sum() == len(labels) and counts.min() >= 0
            sound &= intact()
    finally:
        done = True
    print(sound)
    """
    assert run(GUARDED + program, RUSHLIGHT_KERNELS=mode) == ["True"]


def test_bounds_are_checked_on_request_even_if_unchecked_code_is_cached(run, tmp_path):
    program = """
        from rushlight.kernels.threads import Loop

        @Loop
        def overrun(start, stop, x, value):
            for i in range(start, stop):
                x[i] = value

        room = np.zeros(100)
        try:
            overrun(100, 10, room[:95], 0.5)
        except IndexError as error:
            print("left its buffer" in str(error))
        print(room[95:].sum())
    """
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path, NUMBA_BOUNDSCHECK=0) == ["2.5"]
    assert run(program, RUSHLIGHT_CACHE_DIR=tmp_path, NUMBA_BOUNDSCHECK=1) == ["True", "0.0"]


def test_a_large_result_is_not_reused_while_a_view_of_it_lives(on_kernels):
    side = math.isqrt(memory.SMALLEST // 4) + 1
    x = torch.ones(side, side)
    result = x.triu()
    address, view = result.data_ptr(), result.numpy()[0, 1:]
    del result
    other = x.tril()
    assert other.data_ptr() != address
    assert view.all()
    del view
    reused = x.tril()
    assert reused.data_ptr() == address
    assert np.array_equal(reused, other)
