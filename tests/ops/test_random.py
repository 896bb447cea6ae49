import pytest

import rushlight as rl
from rushlight import kernels

# What PyTorch 2.13 draws after manual_seed(0).
KNOWN = {
    "rand": (lambda: rl.rand(3), [0.49625659, 0.76822180, 0.08847743]),
    "rand float64": (lambda: rl.rand(2, dtype=rl.float64), [0.97005300, 0.70781986]),
    "randn": (lambda: rl.randn(3), [1.54099608, -0.29342890, -2.17878938]),
    "randn in blocks": (lambda: rl.randn(20)[[0, 19]], [-1.12583983, 0.05373690]),
    "randint": (lambda: rl.randint(10, (5,)), [4, 9, 3, 0, 3]),
    "randperm": (lambda: rl.randperm(6), [2, 5, 3, 0, 1, 4]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_seed_gives_known_numbers(name):
    draw, expected = KNOWN[name]
    rl.manual_seed(0)
    assert draw().tolist() == pytest.approx(expected, abs=1e-6)


def test_a_generator_is_a_stream_of_its_own():
    rl.manual_seed(7)
    own = rl.rand(4, generator=rl.Generator().manual_seed(7))
    assert rl.equal(own, rl.rand(4))


def test_a_refused_draw_leaves_the_stream_alone():
    generator = rl.Generator().manual_seed(0)
    with pytest.raises(RuntimeError):
        rl.randint(300, (2,), dtype=rl.uint8, generator=generator)
    with pytest.raises(RuntimeError):
        rl.zeros(1).expand(2).uniform_(generator=generator)
    assert rl.randint(10, (2,), generator=generator).tolist() == [4, 9]


def test_rounding_never_reaches_the_open_end():
    assert rl.rand(10000, dtype=rl.bfloat16, generator=rl.Generator().manual_seed(0)).max() < 1


def test_a_cloned_generator_goes_on_alone_from_the_same_place():
    generator = rl.Generator().manual_seed(3)
    rl.randn(1, generator=generator)
    clone = generator.clone_state()
    assert rl.equal(rl.randn(3, generator=clone), rl.randn(3, generator=generator))


def test_the_kernels_draw_numpys_numbers_and_leave_its_state(monkeypatch):
    def draws(threshold):
        monkeypatch.setattr(kernels, "threshold", threshold)
        rl.manual_seed(1)
        results = []
        for n in 1, 623, 624, 0, 1, 5000:
            results += [rl.rand(n), rl.rand(n, dtype=rl.float64), rl.randperm(n), rl.randint(1 << 40, (n,))]
            results += [rl.randint(7, (n,)), rl.randn(n), rl.get_rng_state()]
        return results

    assert all(map(rl.equal, draws(1), draws(float("inf"))))


@pytest.mark.parametrize("dtype", [rl.float16, rl.bfloat16])
def test_half_uniforms_are_rounded_once(dtype):
    narrow, wide = (
        rl.empty(100, dtype=each).uniform_(-0.433, 0.433, generator=rl.Generator().manual_seed(0))
        for each in (dtype, rl.float32)
    )
    assert rl.equal(narrow, wide.to(dtype))
