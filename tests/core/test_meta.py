"""The meta device. `test_table.py` checks each operator's shape on it."""

import copy
import io
import pickle
import threading
import tracemalloc

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.core.dispatch import ambient_anywhere
from rushlight.nn import functional as F


def outline(x):
    return x.device.type, x.shape, x.stride(), x.dtype, x.requires_grad, type(x)


def test_attributes():
    x = torch.empty(2, 3, device="meta").T
    assert (x.is_meta, x.is_cpu, x.stride(), x.data_ptr(), x.type()) == (
        True,
        False,
        (1, 3),
        0,
        "torch.meta.FloatTensor",
    )
    assert repr(x) == "tensor(..., device='meta', size=(3, 2))"
    assert (x.untyped_storage().nbytes(), x.untyped_storage().device, x[1:].storage_offset()) == (24, x.device, 1)


def test_the_default_device_nests_and_belongs_to_its_thread():
    elsewhere = []
    torch.set_default_device("meta")
    try:
        assert torch.ones(1).is_meta and torch.get_default_device().type == "meta"
        with torch.device("cpu"):
            assert torch.ones(1).is_cpu and torch.ones(1, device="meta").is_meta
        assert torch.ones(1, device="cpu").is_cpu and torch.tensor([1]).is_meta and torch.randperm(3).is_meta
        (other := threading.Thread(target=lambda: elsewhere.append(torch.ones(1)))).start()
        other.join()
    finally:
        torch.set_default_device(None)
    assert elsewhere[0].is_cpu and torch.ones(1).is_cpu


def test_a_default_device_ends_with_its_thread():
    (thread := threading.Thread(target=torch.set_default_device, args=["meta"])).start()
    thread.join()
    assert not ambient_anywhere  # or every thread would do without the fast entries


@pytest.mark.parametrize(
    "read",
    [torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.cpu, torch.nonzero, bool, float,
     lambda x: torch.ones(1).copy_(x), lambda x: x[x > 0], lambda x: x.untyped_storage().tolist()],
)  # fmt: skip
def test_values_cannot_be_read(read):
    with pytest.raises(RuntimeError, match="meta tensor"):
        read(torch.ones(1, device="meta"))


@pytest.mark.parametrize("mix", [torch.add, torch.matmul, torch.Tensor.mul_, lambda *both: torch.cat(both)])
def test_devices_do_not_mix(mix):
    on_cpu, on_meta = torch.ones(2, 2), torch.ones(2, 2, device="meta")
    for pair in (on_cpu, on_meta), (on_meta, on_cpu):
        with pytest.raises(RuntimeError, match="same device"):
            mix(*pair)
    assert on_cpu.tolist() == [[1, 1], [1, 1]]


def test_set_does_not_change_the_device():
    on_cpu, on_meta = torch.ones(2), torch.ones(3, device="meta")
    for x, source in (on_cpu, on_meta), (on_meta, on_cpu.untyped_storage()):
        with pytest.raises(RuntimeError, match="the source is on"):
            x.set_(source)
    assert on_cpu.tolist() == [1, 1] and on_meta.is_meta


def test_numbers_and_indices_may_stay_on_the_cpu():
    x = torch.ones(3, 2, device="meta")
    assert (x * torch.tensor(2.0))[torch.tensor([0, 1])].shape == (2, 2)


@pytest.mark.parametrize("name", [name for name in nn.init.__all__ if name.endswith("_")])
def test_initialisers_draw_nothing(name):
    x, state = torch.empty((4, 4, 3) if name == "dirac_" else (4, 4), device="meta"), torch.get_rng_state()
    assert getattr(nn.init, name)(x, *[0.5] * (name in ("constant_", "sparse_"))) is x
    assert torch.equal(state, torch.get_rng_state())


def tied():
    model = nn.Sequential(nn.Embedding(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 5))
    model[2].weight = model[0].weight
    return model


def test_a_module_moves_with_its_ties_and_leaves_the_old_tensors_alone():
    model = tied()
    weight = model[0].weight
    assert all(x.is_meta for x in model.to("meta", torch.float64).state_dict().values()) and weight.is_cpu
    assert model[2].weight is model[0].weight and model[0].weight.dtype is torch.float64
    with pytest.raises(NotImplementedError, match="to_empty"):
        model.to("cpu")
    assert all(x.is_cpu for x in model.to_empty(device="cpu").state_dict().values())
    assert model[2].weight is model[0].weight and isinstance(model[0].weight, nn.Parameter)


def test_weights_are_assigned_to_a_module_on_meta():
    source, ids = tied().eval(), torch.tensor([1, 3])
    with torch.device("meta"):
        model = tied().eval()
    with pytest.warns(UserWarning, match="assign=True"):
        model.load_state_dict(source.state_dict())
    with pytest.raises(RuntimeError, match="meta"):
        source.load_state_dict(model.state_dict())
    model.load_state_dict(source.state_dict(), assign=True)
    assert torch.equal(model(ids), source(ids))


def test_a_lazy_module_stays_on_its_device():
    assert nn.LazyLinear(3, device="meta")(torch.ones(2, 5, device="meta")).is_meta


@pytest.mark.parametrize("name", ["x.pt", "x.safetensors"])
def test_a_file_is_loaded_to_meta_without_reading_its_values(tmp_path, name):
    torch.save({"x": torch.ones(2000, 2000)}, tmp_path / name)
    torch.load(tmp_path / name, "meta")
    tracemalloc.start()
    loaded = torch.load(tmp_path / name, map_location="meta")["x"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (loaded.is_meta, loaded.shape) == (True, (2000, 2000)) and peak < 1 << 20


def through_a_file(x, **options):
    torch.save(x, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("again", [copy.deepcopy, through_a_file, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_meta_tensor_can_be_copied_and_saved(again):
    x = nn.Parameter(torch.empty(2, 3, dtype=torch.bfloat16, device="meta").T)
    assert outline(again(x)) == outline(x)


def test_a_file_keeps_its_values_under_a_default_device():
    x = torch.arange(3)
    with torch.device("meta"):
        assert through_a_file(x).tolist() == [0, 1, 2]
    assert through_a_file(x, map_location={"cpu": "meta"}).is_meta


@pytest.mark.parametrize(
    "make",
    [lambda device: torch.sparse_coo_tensor([[0]], [1.0], (2,), device=device),
     lambda device: torch.nested.nested_tensor([[1.0], [2.0, 3.0]], device=device),
     lambda device: torch.ones(2, device=device, names=("N",))],
)  # fmt: skip
def test_variants_need_the_cpu(make):
    with pytest.raises(NotImplementedError, match='cannot be on "meta"'):
        make("meta")
    with torch.device("meta"):
        assert make("cpu").is_cpu


@pytest.mark.parametrize(
    "make",
    [torch.Tensor.to_sparse, lambda x: torch.nested.nested_tensor([x]),
     lambda x: torch.quantize_per_channel(x, x, x.long(), 0, torch.qint8)],
)  # fmt: skip
def test_a_file_of_variants_cannot_go_to_meta_and_is_not_called_damaged(make):
    with pytest.raises(NotImplementedError, match=r'cannot rebuild.*cannot be on "meta"'):
        through_a_file(make(torch.ones(2)), map_location="meta")


def test_pairs_need_no_room():
    x, pairs = torch.empty(10**6, 8, device="meta", requires_grad=True), 10**6 * (10**6 - 1) // 2
    results = [torch.cdist(x, x), torch.cdist(x, x, p=1), F.pdist(x), torch.combinations(x[:, 0])]
    assert [y.shape for y in results] == [(10**6, 10**6), (10**6, 10**6), (pairs,), (pairs, 2)]
    assert all(torch.autograd.grad(y.sum(), x)[0].shape == x.shape for y in results)


def test_assert_close_compares_all_but_the_values():
    x = torch.empty(2, device="meta")
    torch.testing.assert_close(x, x + 1)
    torch.testing.assert_close(x, torch.ones(2), check_device=False)
    for other, fault in (x[:1], "shapes"), (x.double(), "dtypes"), (torch.ones(2), "devices"):
        with pytest.raises(AssertionError, match=fault):
            torch.testing.assert_close(x, other)


def test_dlpack_is_refused_as_its_protocol_says():
    with pytest.raises(BufferError, match="meta tensor"):
        torch.from_dlpack(torch.empty(2, device="meta"))


class Block(nn.Module):
    """Of a language model with 64 query heads and 8 key heads."""

    def __init__(self, width=8192, hidden=28672):
        super().__init__()
        self.norms = nn.ModuleList([nn.RMSNorm(width), nn.RMSNorm(width)])
        self.qkv, self.out = nn.Linear(width, width + 2048, False), nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 2 * hidden, False), nn.Linear(hidden, width, False)

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (-1, 128)).transpose(1, 2).split([64, 8, 8], 1)
        x = x + self.out(
            F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True).transpose(1, 2).flatten(2)
        )
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * value)


def test_seventy_billion_parameters_are_trained_in_no_memory():
    tracemalloc.start()
    with torch.device("meta"):
        model = nn.Sequential(nn.Embedding(128256, 8192), *[Block() for _ in range(80)], nn.Linear(8192, 128256, False))
        tokens = torch.randint(128256, (4, 8192))
    F.cross_entropy(model.bfloat16()(tokens).flatten(0, 1), tokens.flatten()).backward()
    torch.optim.AdamW(model.parameters()).step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(x.grad.numel() for x in model.parameters()) > 70e9 and peak < 32 << 20
