import numpy as np
import pytest
import torch

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch's notices of deprecation
RNG = np.random.default_rng(0)
WEIGHT, BIAS, X = (RNG.normal(size=shape).astype(np.float32) for shape in [(96, 200), 96, (16, 200)])


def quantized(lib, qconfig, factor=1):
    net = lib.nn.Sequential(lib.nn.Linear(200, 96))
    net.load_state_dict({"0.weight": lib.tensor(WEIGHT * factor), "0.bias": lib.tensor(BIAS * factor)})
    return lib.ao.quantization.quantize_dynamic(net, {lib.nn.Linear: getattr(lib.ao.quantization, qconfig)})


@pytest.mark.parametrize("qconfig", ["default_dynamic_qconfig", "per_channel_dynamic_qconfig"])
class TestBothQConfigs:
    def test_at_least_as_accurate(self, qconfig):
        theirs, ours = (
            np.linalg.norm(quantized(lib, qconfig)(lib.tensor(X)).numpy() - (X @ WEIGHT.T + BIAS))
            for lib in (torch, rushlight)
        )
        assert ours <= theirs

    @pytest.mark.parametrize(("writer", "reader"), [(torch, rushlight), (rushlight, torch)], ids=["in", "out"])
    def test_state_dicts_cross(self, tmp_path, qconfig, writer, reader):
        source, dest = quantized(writer, qconfig), quantized(reader, qconfig, 2)
        writer.save(source.state_dict(), tmp_path / "x.pt")
        dest.load_state_dict(reader.load(tmp_path / "x.pt", weights_only=True))
        assert list(dest.state_dict()) == list(source.state_dict())
        assert dest[0].bias().tolist() == BIAS.tolist()
        np.testing.assert_allclose(*(net[0].weight().dequantize().numpy() for net in (source, dest)), rtol=1e-6)


def test_the_same_text():
    theirs, ours = (repr(quantized(lib, "per_channel_dynamic_qconfig")) for lib in (torch, rushlight))
    assert ours == theirs
