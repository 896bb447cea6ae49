import functools
import hashlib
import pickle
from pathlib import Path

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn


def test_the_names_that_programs_use_exist():
    names = Path(__file__).with_name("common_names.txt").read_text().splitlines()[1:]
    roots = {"torch": torch, "Tensor": torch.Tensor, "Module": nn.Module}

    def exists(root, *parts):
        return functools.reduce(lambda owner, part: getattr(owner, part, ...), parts, roots[root]) is not ...

    assert [name for name in names if not exists(*name.split("."))] == []


def test_a_training_step_with_gpu_boilerplate_is_the_plain_step():
    def step(wrap, scaler):
        torch.manual_seed(0)
        model = wrap(nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        with torch.autocast("cuda"), torch.cuda.amp.autocast(), torch.amp.autocast("cpu", enabled=False):
            loss = model(torch.randn(4, 3).pin_memory()).exp().sum()
        (scaler.scale(loss) if scaler else loss).backward()
        scaler.step(optimizer) if scaler else optimizer.step()
        return {key: value.tolist() for key, value in model.state_dict().items()}

    def dressed(model):
        torch.cuda.manual_seed_all(1)
        torch.cuda.synchronize()
        model = nn.SyncBatchNorm.convert_sync_batchnorm(model)
        assert type(model[1]) is nn.SyncBatchNorm
        return torch.compile(nn.DataParallel(torch.jit.script(model), [0, 1]), mode="max-autotune")

    plain = step(lambda model: model, None)
    assert step(dressed, torch.cuda.amp.GradScaler()) == {f"module.{key}": value for key, value in plain.items()}
    assert torch.get_autocast_gpu_dtype() is torch.float16 and not torch.set_flush_denormal(True)
    assert not (torch.cuda.is_available() or torch.cuda.device_count() or torch.backends.mps.is_available())


def test_blocks_that_select_no_device_or_only_carry_a_label():
    device = torch.accelerator.current_accelerator() or torch.cpu.current_device()
    double = torch.profiler.record_function("double")(lambda x: x * 2)
    with torch.cuda.device(-1), torch.cuda.stream(None), torch.cpu.amp.autocast(False):
        assert double(torch.ones(1, device=device)).item() == 2
    assert torch.autograd._profiler_enabled() is False


@pytest.mark.parametrize(
    "mark",
    [
        torch.compile(disable=True), torch.jit.ignore(True), torch.jit.unused,
        torch.fx.wrap, lambda f: torch.jit.trace(f, (1,)), lambda f: torch.compile(model=f, backend="eager"),
    ],
)  # fmt: skip
def test_marked_code_is_itself(mark):
    assert mark(abs) is abs


@pytest.mark.parametrize(
    "call",
    [
        torch.jit.load, torch.jit.save, torch.onnx.export, torch.hub.load,
        torch.cuda.Event, torch.cuda.current_device, torch.cuda.FloatTensor, torch.ones(1).cuda,
        lambda: torch.set_default_device("cuda"), lambda: torch.cuda.set_device(0),
        lambda: torch.ones(1).type(torch.cuda.FloatTensor), lambda: torch.cuda.device(0),
        lambda: torch.cuda.stream(object()), torch.accelerator.current_device_index, torch.autograd.profiler.emit_nvtx,
    ],
)  # fmt: skip
def test_what_cannot_be_done_says_what_to_do(call):
    with pytest.raises(RuntimeError, match=r"rushlight .*; \w+"):
        call()


def test_saving_a_scripted_module_says_what_to_do():
    with pytest.raises(AttributeError, match=r"cannot write TorchScript; use save"):
        torch.jit.script(torch.nn.ReLU()).save("model.pt")


def test_legacy_constructors():
    x = torch.LongTensor([1.5, 2])
    assert (type(x), x.dtype, x.tolist()) == (torch.Tensor, torch.int64, [1, 2])
    assert isinstance(x, torch.LongTensor) and isinstance(x, torch.autograd.Variable)
    assert not isinstance(x, (torch.FloatTensor, torch.cuda.LongTensor))
    assert x.type(torch.DoubleTensor).dtype is torch.float64
    assert (x.new(2, 3).shape, x.new(x.shape).shape, x.new().shape, x.new([7.0]).dtype) == ((2, 3), (2,), (0,), x.dtype)
    assert torch.FloatTensor(np.arange(2)).tolist() == [0, 1]
    assert pickle.loads(pickle.dumps(torch.FloatTensor)) is torch.FloatTensor
    with pytest.raises(TypeError, match="convert it"):
        torch.FloatTensor(x)
    leaf = torch.autograd.Variable(torch.ones(1, requires_grad=True) * 2, requires_grad=True)
    assert leaf.is_leaf and leaf.requires_grad


def test_the_default_tensor_type(request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    for kind, dtype in (torch.DoubleTensor, torch.float64), ("torch.HalfTensor", torch.float16):
        torch.set_default_tensor_type(kind)
        assert torch.ones(1).dtype is dtype
    for kind, error in ("torch.cuda.FloatTensor", RuntimeError), (torch.LongTensor, TypeError), (3, TypeError):
        with pytest.raises(error):
            torch.set_default_tensor_type(kind)
    assert torch.get_default_dtype() is torch.float16


def test_what_hand_written_recomputation_needs():
    helpers, x = torch.utils.checkpoint, torch.ones(1, requires_grad=True) * 2
    leaf, other = helpers.detach_variable((x, "other"))
    assert (leaf.is_leaf, leaf.requires_grad, leaf.data_ptr(), other) == (True, True, x.data_ptr(), "other")
    helpers.set_device_states(*helpers.get_device_states(x))
    assert torch.is_storage(x.untyped_storage()) and not torch.is_storage(x)


def test_subclasses():
    class Tagged(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

    class Meddling(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented

    x = torch.ones(2, requires_grad=True)
    tagged, leaf = x.as_subclass(Tagged), torch.Tensor._make_subclass(Tagged, x, True)
    (tagged * 3 + leaf).sum().backward()
    assert (type(tagged), type(tagged + 1), x.grad.tolist()) == (Tagged, torch.Tensor, [3, 3])
    assert (type(leaf), leaf.grad.tolist(), leaf.data_ptr()) == (Tagged, [1, 1], x.data_ptr())
    for make in Meddling, lambda: x.as_subclass(Meddling), lambda: torch.Tensor._make_subclass(Meddling, x):
        with pytest.raises(TypeError, match="no implementation found in the __torch_function__ of Meddling"):
            make().sum()


def test_foreach():
    xs = [torch.ones(1), torch.ones(2)]
    torch._foreach_addcmul_(xs, torch._foreach_mul(xs, [2, 3]), xs, [1, 10])
    assert [x.tolist() for x in xs] == [[3], [31, 31]]
    with pytest.raises(RuntimeError, match="one length"):
        torch._foreach_add_(xs, xs[:1])
    with pytest.raises(AssertionError, match="why"):
        torch._assert(xs[0] != 3, "why")


def test_top_level_forms_reorder_their_arguments():
    F = nn.functional
    x, (weight, bias, mean, var), rows = torch.randn(2, 4, 4), torch.rand(4, 4), torch.tensor([3, 0])
    pairs = [
        (
            torch.batch_norm(x, weight, bias, mean, var, False, 0.1, 1e-5, True),
            F.batch_norm(x, mean, var, weight, bias),
        ),
        (
            torch.instance_norm(x, weight, bias, None, None, True, 0, 1e-5, True),
            F.group_norm(x, 4, weight, bias),
        ),
        (torch.layer_norm(x, [4], weight, bias, 1e-5, False), F.layer_norm(x, [4], weight, bias)),
        (torch.group_norm(x, 2, weight, bias), F.group_norm(x, 2, weight, bias)),
        (torch.embedding(x[0], rows), x[0, rows]),
        (torch.dropout(x, 1.0, True), x * 0),
        (torch.dropout_(x.clone(), 1.0, True), x * 0),
        (torch.alpha_dropout(x, 0.5, False), x),
    ]
    for actual, expected in pairs:
        torch.testing.assert_close(actual, expected)


def test_a_download_is_checked_and_cached(tmp_path):
    torch.save({"w": torch.ones(2)}, source := tmp_path / "source.pt")
    url, cache = source.as_uri(), tmp_path / "cache"
    fetch = functools.partial(torch.hub.load_state_dict_from_url, url, cache, progress=False, check_hash=True)
    with pytest.raises(RuntimeError, match="SHA-256"):
        fetch(file_name="w-00000000.pt")
    assert list(cache.iterdir()) == []
    name = f"w-{hashlib.sha256(source.read_bytes()).hexdigest()[:8]}.pt"
    first = fetch(file_name=name)
    source.unlink()
    assert first["w"].tolist() == fetch(file_name=name)["w"].tolist() == [1, 1]


def test_pytree():
    pytree, shape = torch.utils._pytree, torch.Size([2, 3])
    leaves, spec = pytree.tree_flatten({"a": [1, (None, shape)], "b": 2})
    assert leaves == [1, None, 2, 3, 2]
    assert pytree.tree_unflatten("vwxyz", spec) == {"a": ["v", ("w", ("x", "y"))], "b": "z"}
    assert pytree.tree_map(lambda size: size + 1, shape).numel() == 12
    assert pytree.tree_map(max, [1, (5,)], [2, (3,)]) == [2, (5,)]
    with pytest.raises(ValueError, match="one structure"):
        pytree.tree_map(max, [[1], 2], [1, 2])


def test_a_factor_may_come_first():
    y = torch.tensor([2.0])
    assert torch.zeros(1).add_(3, y).sub_(0.5, y).addcmul_(10, y, y).addcdiv_(-1, y, y).item() == 6 - 1 + 40 - 1


def test_the_deterministic_debug_mode_is_the_same_switch():
    for mode, level in ("error", 2), (1, 1), ("default", 0):
        torch.set_deterministic_debug_mode(mode)
        assert torch.get_deterministic_debug_mode() == level
        assert torch.are_deterministic_algorithms_enabled() == (level > 0)
        assert torch.is_deterministic_algorithms_warn_only_enabled() == (level == 1)
    for mode, error in (3, RuntimeError), ("loud", RuntimeError), (1.0, TypeError):
        with pytest.raises(error, match="set_deterministic_debug_mode"):
            torch.set_deterministic_debug_mode(mode)
