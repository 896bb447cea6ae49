import numpy as np
import pytest
import torch

import rushlight
from tests.variants.test_copies import kinds

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's notices of deprecation and of prototypes
LIBRARIES = torch, rushlight


@pytest.mark.parametrize("dtype", ["quint8", "qint8", "qint32"])
@pytest.mark.parametrize("scale", [0.1, 0.037, 2.0])
def test_the_same_integers(dtype, scale):
    rng = np.random.default_rng(0)
    numbers = np.stack([rng.normal(0, 50 * scale, 4096), rng.integers(-300, 300, 4096) * scale / 2]).astype(np.float32)
    results = []
    for lib in LIBRARIES:
        x, kind = lib.from_numpy(numbers), getattr(lib, dtype)
        scales, zero_points = lib.tensor([scale, scale * 3], dtype=lib.float64), lib.tensor([4, 7])
        both = lib.quantize_per_tensor(x, scale, 3, kind), lib.quantize_per_channel(x, scales, zero_points, 0, kind)
        results.append([(q.int_repr().tolist(), q.dequantize().tolist()) for q in both])
    assert results[0] == results[1]


def test_the_same_text():
    assert repr(kinds(rushlight)) == repr(kinds(torch))


@pytest.mark.parametrize(("writer", "reader"), [LIBRARIES, LIBRARIES[::-1]], ids=["in", "out"])
def test_files(tmp_path, writer, reader):
    writer.save(kinds(writer), tmp_path / "x.pt")
    assert repr(reader.load(tmp_path / "x.pt")) == repr(kinds(reader))


def test_nested_and_sparse_programs():
    results = []
    for lib in LIBRARIES:
        x = lib.linspace(-1, 2, 12).view(4, 3).requires_grad_()
        batch = lib.nested.as_nested_tensor([x[:1], x[1:]])
        hidden = lib.nn.functional.layer_norm(lib.nn.functional.linear(batch * batch, x[:3], x[3]), (3,), x[0], x[1])
        padded = hidden.softmax(-1).unsqueeze(2).squeeze(2).transpose(1, 2).contiguous().to_padded_tensor(0.0)
        product = lib.sparse_coo_tensor([[0, 1, 0], [3, 1, 3]], [1.0, 2.0, 3.0]).coalesce() @ x
        ((padded * padded).sum() + product.sin().sum()).backward()
        results.append([t.detach().numpy() for t in (padded, product, x.grad)])
    for theirs, ours in zip(*results):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)
