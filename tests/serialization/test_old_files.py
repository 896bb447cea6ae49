"""Files from earlier releases, PyTorch's and ours."""

import collections
import gzip
import io
import pickle
import struct
import tarfile

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.compat import eager
from tests.serialization import old_models, releases
from tests.serialization.files import FIXTURES, legacy_with_pickle, loaded, saved
from tests.serialization.samples import described
from tests.test_table import original


class Total:
    restored = 0

    def __init__(self, x):
        self.x = x

    def __setstate__(self, state):
        self.total = state["x"].sum().item()
        Total.restored += 1


def test_legacy_storages_are_full_before_anything_is_built():
    x, before = torch.arange(6.0).view(2, 3), Total.restored
    kinds = [
        torch.sparse_coo_tensor([[2, 0, 0]], [5.0, 2.0, 4.0], (3,)),
        torch.quantize_per_channel(x, x[0].double() + 0.5, torch.arange(3), 1, torch.qint8),
        torch.nested.nested_tensor([x, x[:1]]),
    ]
    assert repr(loaded(saved(kinds, legacy=True))) == repr(kinds)
    assert loaded(saved(Total(x), legacy=True), weights_only=False).total == 15 and Total.restored == before + 1


def test_text_from_python_2_needs_its_encoding():
    data = legacy_with_pickle(b"\x80\x02U\x01\xe9.")
    with pytest.raises(UnicodeDecodeError, match='encoding="latin1"'):
        loaded(data)
    assert (loaded(data, encoding="latin1"), loaded(data, encoding="bytes")) == ("é", b"\xe9")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*-models.pt.gz")), ids=lambda path: path.name)
def test_whole_models_compute_what_they_did(path):
    with gzip.open(path) as file:
        x, layers, (listed, keyed), (loss, bag, lazy) = torch.load(file, weights_only=False)
    assert len(layers) >= 14
    for code, (layer, expected) in layers.items():
        layer.load_state_dict(layer.state_dict())
        torch.testing.assert_close(old_models.output(layer, x), expected, msg=f"{code}: {layer}")
    assert list(listed) == list(keyed.values()) == [1]
    labels = torch.arange(4)
    assert loss(x[0], labels) == nn.CrossEntropyLoss()(x[0], labels)
    assert bag(labels[None, :1]).equal(bag.weight[:1])
    assert lazy is None or (lazy(x).shape, type(lazy), lazy._forward_pre_hooks) == ((1, 4, 2), nn.Linear, {})


def without(layer, *names, **settings):
    for name in names:
        delattr(layer, name)
    vars(layer).update(settings)
    return loaded(saved(layer), weights_only=False)


def test_layers_from_before_1_0():
    x = torch.arange(8.0).view(1, 2, 2, 2)
    norm = without(nn.BatchNorm2d(2), "track_running_stats", "num_batches_tracked", "_non_persistent_buffers_set")
    assert norm(x).equal(nn.BatchNorm2d(2)(x)) and norm.state_dict()["num_batches_tracked"] == 1
    norm = without(nn.InstanceNorm2d(2, track_running_stats=True), "track_running_stats").eval()
    assert norm(x).equal(nn.InstanceNorm2d(2)(x))
    resize = without(nn.Upsample(4, mode="bilinear"), "align_corners", "recompute_scale_factor")
    assert resize(x).equal(nn.UpsamplingBilinear2d(4)(x))
    assert without(nn.L1Loss(), "reduction", size_average=False)(x, 0 * x) == 28
    assert without(nn.L1Loss(), reduction="elementwise_mean")(x, 0 * x) == 3.5
    expected = (rnn := nn.GRU(2, 2))(x[0])[0]
    rnn = without(rnn, "proj_size", "_all_weights", all_weights=rnn.all_weights)
    assert rnn(x[0])[0].equal(expected)


@pytest.mark.parametrize("layer", [nn.LazyLinear(2), nn.LazyConv1d(2, 1), nn.LazyBatchNorm1d()], ids=repr)
def test_a_lazy_layer_before_its_first_call(layer):
    for twin in loaded(saved(layer), weights_only=False), pickle.loads(pickle.dumps(layer)):
        assert twin(torch.ones(2, 2, 2)).shape == (2, 2, 2) and type(twin) is layer.cls_to_become


def tar_of(code):
    """Storage 1 is 0 to 5 and storage 2 is its end. Tensors 3 and 4 lie in them, and 5 is empty."""

    def tables(*entries):
        return b"".join(each if isinstance(each, bytes) else pickle.dumps(each, 2) for each in entries)

    def entry(key, second, kind):
        return pickle.dumps((key, second), 2)[:-4] + f"ctorch.cuda\n{kind}\n".encode() + pickle.TUPLE3 + pickle.STOP

    members = {
        "sys_info": tables({}),
        "pickle": b"\x80\x02" + code + b".",
        "tensors": tables(
            3, entry(3, 1, "FloatTensor"), struct.pack("<6q", 2, 2, 3, 3, 1, 0), entry(4, 2, "FloatTensor"),
            struct.pack("<4q", 1, 1, 1, 1), entry(5, None, "LongTensor"), struct.pack("<2q", 0, 0),
        ),
        "storages": tables(1, entry(1, "cuda:0", "FloatStorage"), struct.pack("<q6f", 6, *range(6)), [(2, 1, 4, 2)]),
    }  # fmt: skip
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        for name, content in members.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return file.getvalue()


@pytest.mark.parametrize("weights_only", [True, False])
def test_the_tar_format(weights_only):
    matrix, last, empty = loaded(data := tar_of(b"U\x013QU\x014QU\x015Q\x87"), weights_only=weights_only)
    last.add_(1)
    assert (matrix.tolist(), empty.shape, empty.dtype) == ([[0, 1, 2], [3, 4, 6]], (0,), torch.int64)
    with pytest.raises(RuntimeError, match="damaged"):
        loaded(data[: data.index(b"cuda:0") + 60])


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize(
    ("code", "kind", "requires_grad"),
    [
        (b"ctorch.nn.parameter\nParameter\nU\x014Q\x85R\x89\x89N\x87b", nn.Parameter, False),
        (b"ctorch.nn.parameter\nParameter\nU\x014Q\x88\x86R", nn.Parameter, True),
        (b"ctorch.nn.parameter\nParameter\n)\x81(U\x014QNN\x88\x89tb", nn.Parameter, True),
        (b"ctorch.autograd.variable\nVariable\nU\x014Q\x85R\x88\x89N\x87b", torch.Tensor, True),
        (b"ctorch.autograd.variable\nVariable\n)\x81(U\x014QNN\x89\x89tb", torch.Tensor, False),
        (b"ctorch.cuda\nFloatTensor\n)R(U\x011QK\x05K\x01\x85K\x01\x85tb", torch.Tensor, False),
    ],
    ids=range(6),
)
def test_the_first_forms_of_a_tensor(code, kind, requires_grad, weights_only):
    x = loaded(tar_of(code), weights_only=weights_only)
    assert (type(x), x.tolist(), x.requires_grad, x.is_leaf) == (kind, [5], requires_grad, True)


def contents(x):
    """The classes and the values in an object, by its public face."""
    if isinstance(x, (list, tuple, dict)):
        return type(x), [contents(each) for each in (x.items() if isinstance(x, dict) else x)]
    if isinstance(x, torch.distributions.Distribution):
        torch.manual_seed(0)
        return type(x), contents(x.log_prob(x.sample()))
    if type(x) is torch.Tensor and x.dtype in (torch.float32, torch.float64) and x.layout is torch.strided:
        x = (x.detach().double().round(decimals=12) + 0).to(x.dtype)  # LAPACK leaves 1e-16 for 0, differently by CPU
    if isinstance(x, torch.Tensor):
        return type(x), repr(x if nn.parameter.is_lazy(x) else x.detach())
    for method in "state_dict", "get_state", "tolist":
        if hasattr(x, method):
            return type(x), contents(getattr(x, method)())
    return type(x), x if isinstance(x, (str, int, float)) else None


class Lenient(pickle.Unpickler):
    """Reads None for a name that is gone, so that one run lists them all."""

    def find_class(self, module, name):
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("version-*")), ids=lambda path: path.name)
@pytest.mark.parametrize(
    ("suffix", "read"),
    [("pt", lambda file: torch.load(file, weights_only=False)), ("pickle", lambda file: Lenient(file).load())],
    ids=["pt", "pickle"],
)
def test_everything_that_our_releases_can_name(folder, suffix, read):
    with gzip.open(folder / f"everything.{suffix}.gz") as file:
        names, objects = read(file)
    # A file has the function that a name stood for then. Those of the compiler were stand-ins, which are still there.
    changed = [path for path in names if original(names[path]) is not original(releases.lookup(path))]
    assert len(names) > 1000 and all(names[path] in (eager.as_written, eager.never) for path in changed)
    assert contents(objects) == contents(releases.objects())


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("version-*")), ids=lambda path: path.name)
def test_safetensors_from_our_releases(folder):
    assert described(torch.load(folder / "tensors.safetensors")) == described(releases.tensors())


@pytest.mark.parametrize("kind", [torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD, torch.optim.RMSprop])
def test_an_optimizer_from_before_its_newer_settings(kind):
    weight = torch.ones(1, requires_grad=True)
    old = object.__new__(kind)
    old.__setstate__({"state": collections.defaultdict(dict), "param_groups": [{"params": [weight], "lr": 0.01}]})
    weight.grad = torch.ones(1)
    old.step()
    assert weight < 1
