import pytest

import rushlight as rl


def test_inverting_floats_is_a_type_error():
    with pytest.raises(TypeError, match="bool"):
        _ = ~rl.ones(2)
