"""What a release's fixtures hold: something of everything that a file can name.

`python -m tests.serialization.releases FOLDER` records the installed release.
"""

import contextlib
import gzip
import importlib
import inspect
import io
import pathlib
import pickle
import pkgutil
import re
import sys

import rushlight as torch
from rushlight import distributions, nn, optim
from rushlight.compat.stand_ins.rows import ROWS
from rushlight.distributions import constraints
from rushlight.nn.utils import parametrizations, prune
from rushlight.utils import data

DTYPES = "bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64"
CONSTRAINTS = """
    boolean corr_cholesky dependent lower_cholesky lower_triangular nonnegative nonnegative_integer one_hot positive
    positive_definite positive_semidefinite real real_vector simplex square symmetric unit_interval
"""
PRIVATE = re.compile(
    r"\._|^rushlight\.(core|ops|levels|kernels|methods|variants|compat|(linalg|func|serialization)\.)"
    r"|autograd\.(?!function|forward_ad)"
)
INTERNAL = re.compile(r"[:.]_|:(lazy_namespace|refus)|return_types:[A-Z]|reductions:")


def tensors():
    return {name: torch.arange(6).view(2, 3).to(getattr(torch, name)) for name in DTYPES.split()}


def objects():
    """Instances, which bring along classes and functions that have no public name."""
    torch.manual_seed(0)
    x = torch.tensor([[2.0, 1.0], [1.0, 3.0]])
    hooked = nn.Linear(2, 2)
    handle = hooked.register_forward_hook(slice, always_call=True)
    hooked.register_load_state_dict_pre_hook(max)
    optimizer = optim.AdamW(hooked.parameters())
    sum(each.sum() for each in hooked.parameters()).backward()
    optimizer.step()
    torch.rand(1, generator=(generator := torch.Generator()))
    normal, weights = distributions.Normal(x, 1), x[0].softmax(0)
    return {
        "tensors": tensors(),
        "variants": [
            x.to_sparse(), torch.quantize_per_tensor(x, 0.5, 1, torch.quint8), x.refine_names("N", "C"),
            torch.quantize_per_channel(x, x[0], torch.arange(2), 0, torch.qint8),
            torch.nested.nested_tensor([x, x[:1]]),
        ],
        "attributes": [
            x.shape, x.device, x.dtype, torch.qint8, x.layout, torch.channels_last, torch.per_tensor_affine,
            torch.finfo(), torch.iinfo(torch.int8), x.storage(), generator, handle, nn.attention.SDPBackend.MATH,
        ],
        "results": [
            x.max(0), x.aminmax(), x.frexp(), x.histogram(2), torch.histogramdd(x, 2), torch.svd(x), torch.geqrf(x),
            torch.triangular_solve(x, x), torch.linalg.lstsq(x, x), torch.linalg.solve_ex(x, x),
            *[getattr(torch.linalg, name)(x) for name in ["cholesky_ex", "eigh", "inv_ex", "lu", "lu_factor", "qr"]],
            torch.linalg.slogdet(x), torch.linalg.svd(x), torch.linalg.lu_factor_ex(x),
            torch.autograd.forward_ad.unpack_dual(x),
            nn.Linear(2, 2).load_state_dict({}, strict=False), nn.utils.rnn.pack_sequence([x]),
            nn.AdaptiveLogSoftmaxWithLoss(2, 3, [1], 1.0).requires_grad_(False)(x, torch.arange(2)),
        ],
        "modules": [
            hooked, nn.TransformerEncoderLayer(2, 1, 2, activation="gelu"), nn.LSTM(2, 2), nn.LazyBatchNorm1d(),
            nn.utils.weight_norm(nn.Linear(2, 2).requires_grad_(False)), nn.utils.spectral_norm(nn.Linear(2, 2)),
            prune.l1_unstructured(prune.identity(nn.Linear(2, 2).requires_grad_(False), "weight"), "weight", 1),
            nn.ParameterList([x]), nn.Buffer(x), optim.swa_utils.AveragedModel(nn.ReLU()),
            *[
                getattr(parametrizations, name)(nn.Linear(2, 2)).parametrizations.weight[0]
                for name in ("weight_norm", "spectral_norm", "orthogonal")
            ],
        ],
        "training": [optimizer, optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 5), optimizer.state_dict()],
        "data": [data.DataLoader(data.TensorDataset(x), shuffle=True), data.DataLoader(data.ChainDataset([]))],
        "constraints": [getattr(constraints, name) for name in CONSTRAINTS.split()],
        "distributions": [
            normal, distributions.Bernoulli(weights), distributions.LogNormal(x, 1), distributions.HalfNormal(x),
            distributions.RelaxedBernoulli(x[0, 0], weights), distributions.RelaxedOneHotCategorical(x[0, 0], weights),
            distributions.MultivariateNormal(x[0], x), distributions.LowRankMultivariateNormal(x[0], x, x[0]),
            distributions.Multinomial(2, weights), distributions.Beta(x, x), distributions.ExpTransform().inv,
            distributions.CatTransform([distributions.AffineTransform(0, 1)]),
        ],
    }  # fmt: skip


def lookup(path):
    module, _, members = path.partition(":")
    found = importlib.import_module(module)
    for member in members.split("."):
        found = getattr(found, member)
    return found


def public_names():
    """Each public class and function, and each method of Tensor, under its shortest path."""
    modules = ["rushlight", *[each.name for each in pkgutil.walk_packages(torch.__path__, "rushlight.")], *ROWS]
    paths = []
    for module in sorted(modules, key=lambda module: module.count(".")):
        if not PRIVATE.search(module):
            namespace = importlib.import_module(module)
            paths += [f"{module}:{name}" for name in getattr(namespace, "__all__", dir(namespace))]
    found = {}
    for path in paths + [f"rushlight:Tensor.{name}" for name in dir(torch.Tensor)]:
        thing, home = lookup(path), sys.modules[path.partition(":")[0]]
        if not (inspect.isclass(thing) or inspect.isfunction(thing)) or not thing.__module__.startswith("rushlight"):
            continue
        gathers = hasattr(home, "__path__") or hasattr(home, "__all__") or home is torch.return_types
        if (gathers or thing.__module__ == home.__name__) and not INTERNAL.search(path):
            found.setdefault(id(thing), (path, thing))
    return dict(found.values())


def saved(obj):
    torch.save(obj, file := io.BytesIO())
    return file.getvalue()


def record(folder):
    torch.save(tensors(), folder / "tensors.safetensors")
    for suffix, write, read in (
        ("pt", saved, lambda content: torch.load(io.BytesIO(content), weights_only=False)),
        ("pickle", pickle.dumps, pickle.loads),
    ):
        names = {}
        for path, thing in public_names().items():
            with contextlib.suppress(pickle.PickleError, AttributeError):  # some that factories make have no name
                if read(write(thing)) is thing:
                    names[path] = thing
        (folder / f"everything.{suffix}.gz").write_bytes(gzip.compress(write((names, objects())), mtime=0))


if __name__ == "__main__":
    record(pathlib.Path(sys.argv[1]))
