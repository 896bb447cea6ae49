import pytest

import rushlight as rl


def test_a_function_that_fails_midway_changes_nothing():
    x = rl.tensor([1.0, 0.0])
    with pytest.raises(ZeroDivisionError):
        x.apply_(lambda a: 2 / a)
    with pytest.raises(TypeError, match="must be a number"):
        x.apply_(lambda a: [a])
    assert x.tolist() == [1, 0]


def test_a_tensor_that_requires_grad_is_refused():
    with pytest.raises(RuntimeError, match="detach"):
        rl.ones(2).map_(rl.ones(2, requires_grad=True), max)
