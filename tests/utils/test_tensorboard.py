"""What `SummaryWriter` logs, as TensorBoard's reader finds it."""

import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

import rushlight as torch
from rushlight.utils.tensorboard import SummaryWriter


@pytest.fixture
def writer(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        yield writer


def read(writer, folder=""):
    writer.flush()
    return EventAccumulator(str(writer.log_dir / folder)).Reload()


def picture(writer, tag):
    return Image.open(io.BytesIO(read(writer).Images(tag)[0].encoded_image_string))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_tensors_that_require_grad(writer, dtype):
    x = torch.tensor([[0.0, 0.5, 2.0]], dtype=dtype, requires_grad=True)
    writer.add_scalar("sum", x.sum(), torch.tensor(7), walltime=3.0)
    writer.add_scalars("all/of", {"most": x.max()})
    writer.add_histogram("spread", x)
    writer.add_image("row", x, dataformats="HW")
    writer.add_tensor("whole", x)
    logs = read(writer)
    assert [(each.step, each.wall_time, each.value) for each in logs.Scalars("sum")] == [(7, 3.0, 2.5)]
    assert read(writer, "all_of_most").Scalars("all/of")[0].value == 2
    spread = logs.Histograms("spread")[0].histogram_value
    assert (spread.max, spread.sum_squares, sum(spread.bucket)) == (2, 4.25, 3)
    assert np.array(picture(writer, "row"))[..., 0].tolist() == [[0, 127, 255]]
    assert make_ndarray(logs.Tensors("whole")[0].tensor_proto).tolist() == x.tolist()


def test_a_resumed_run_purges_later_steps(tmp_path):
    for purge_step, steps in (None, range(4)), (2, [2]):
        with SummaryWriter(tmp_path, purge_step=purge_step, filename_suffix=".mine") as writer:
            for step in steps:
                writer.add_scalar("loss", purge_step or 0, step)
    assert [each.value for each in read(writer).Scalars("loss")] == [0, 0, 2]


def test_hyperparameters(writer):
    settings = {"lr": torch.tensor(0.5), "kind": "sgd", "bias": True, "unset": None}
    writer.add_hparams(settings, {"loss": torch.tensor(2.0)}, {"kind": ["sgd", "adam"]}, "run")
    logs = read(writer, "run")
    found = parse_session_start_info_plugin_data(logs.PluginTagToContent("hparams")["_hparams_/session_start_info"])
    assert dict(found.hparams).keys() == {"lr", "kind", "bias"} and found.hparams["lr"].number_value == 0.5
    assert logs.Scalars("loss")[0].value == 2


def test_pictures(writer):
    writer.add_video("clip", torch.linspace(0, 1, 3).view(1, 3, 1, 1, 1).expand(2, 3, 1, 4, 5))
    writer.add_figure("plot", Figure((2, 1), 10))
    writer.add_image_with_boxes("boxed", torch.zeros(3, 40, 40), torch.tensor([[2, 2, 30, 30]]), labels="a")
    assert (picture(writer, "clip").n_frames, picture(writer, "clip").size) == (3, (10, 4))
    assert picture(writer, "plot").size == (20, 10)
    assert [picture(writer, "boxed").getpixel(at) for at in [(15, 2), (15, 8)]] == [(255, 0, 0), (0, 0, 0)]


def test_embeddings(writer, tmp_path):
    writer.add_embedding(torch.eye(2, requires_grad=True), torch.tensor([5, 6]), torch.ones(2, 1, 3, 3), 1, "a/b")
    writer.add_embedding(torch.eye(2), [("x", 1), ("y", 2)], metadata_header=["name", "size"])
    folder = tmp_path / "00001" / "a%2Fb"
    assert (folder / "tensors.tsv").read_text() == "1.0\t0.0\n0.0\t1.0\n"
    assert (folder / "metadata.tsv").read_text() == "5\n6\n"
    assert np.array(Image.open(io.BytesIO((folder / "sprite.png").read_bytes()))).shape == (6, 6, 3)
    assert (tmp_path / "00000" / "default" / "metadata.tsv").read_text() == "name\tsize\nx\t1\ny\t2\n"
    assert (tmp_path / "projector_config.pbtxt").read_text().count("tensor_path") == 2


def test_text_meshes_curves_and_layouts(writer):
    writer.add_text("note", "é")
    writer.add_mesh("cloud", torch.ones(1, 2, 3), torch.zeros(1, 2, 3, dtype=torch.int32))
    writer.add_pr_curve_raw("curve", *torch.arange(12).view(6, 2), num_thresholds=2)
    writer.add_custom_scalars_marginchart(["mean", "low", "high"])
    logs = read(writer)
    found = {tag: make_ndarray(logs.Tensors(tag)[0].tensor_proto) for tag in logs.Tags()["tensors"]}
    assert found["note/text_summary"].tolist() == ["é".encode()]
    assert (found["cloud_VERTEX"].sum(), found["cloud_COLOR"].sum(), found["curve"][5].tolist()) == (6, 0, [10, 11])
    layout = Layout.FromString(found["custom_scalars__config__"].item())
    assert layout.category[0].chart[0].margin.series[0].upper == "high"


@pytest.mark.parametrize(
    ("error", "method", "args"),
    [
        (NotImplementedError, "add_graph", [torch.nn.ReLU(), torch.ones(1)]),
        (NotImplementedError, "add_scalar", ["a", "text"]),
        (AssertionError, "add_scalars", ["a", {"one": 1, "two": torch.ones(2)}]),
        (AssertionError, "add_image", ["a", torch.ones(5, 5, 3)]),
        (AssertionError, "add_embedding", [torch.eye(2), ["one"]]),
        (ValueError, "add_histogram", ["a", torch.ones(0)]),
        (ValueError, "add_hparams", [{"sizes": [1]}, {}]),
    ],
)
def test_bad_input_writes_nothing(writer, tmp_path, error, method, args):
    with pytest.raises(error, match=rf"{method}: .*; \w+"):
        getattr(writer, method)(*args)
    assert not any(read(writer).Tags().values()) and len(list(tmp_path.iterdir())) == 1


def test_without_the_extra_a_writer_says_what_to_install():
    code = "import sys; sys.modules['tensorboard'] = None; from rushlight.utils.tensorboard.writer import *; print(1)"
    ended = subprocess.run([sys.executable, "-c", f"{code}; SummaryWriter()"], capture_output=True, text=True)
    assert ended.stdout == "1\n" and "pip install 'rushlight[tensorboard]'" in ended.stderr
