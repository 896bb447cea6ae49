"""`SummaryWriter`, which hands records to TensorBoard's own writer of event files."""

from __future__ import annotations

import math
import os
import platform
import time
from collections.abc import Mapping, Sequence, Sized
from typing import TYPE_CHECKING, NoReturn, Self, cast
from urllib.parse import quote

import numpy as np
from tensorboard.compat import tf
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins import projector
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from . import summary
from ._media import Values, array_of, encoded, pixels_of, rendered, sheet_of, wav_of, with_boxes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_THRESHOLDS = 127  # as in PyTorch


class FileWriter(EventFileWriter):  # type: ignore[misc]
    """One event file, which a thread writes."""

    def __init__(
        self, log_dir: str | os.PathLike[str], max_queue: int = 10, flush_secs: float = 120, filename_suffix: str = ""
    ) -> None:
        super().__init__(os.fspath(log_dir), max_queue, flush_secs, filename_suffix)

    def add_summary(self, summary: Summary, global_step: int | None = None, walltime: float | None = None) -> None:
        """Write a record."""
        step = None if global_step is None else int(global_step)
        self.add_event(Event(summary=summary, step=step, wall_time=time.time() if walltime is None else walltime))


class SummaryWriter:
    """Writes a run's numbers, histograms, images and text to `log_dir`, by default a new folder under `runs`.

    Values may be tensors, arrays or numbers. TensorBoard hides what an earlier run logged from `purge_step` on.
    """

    def __init__(
        self, log_dir: str | os.PathLike[str] | None = None, comment: str = "", purge_step: int | None = None,
        max_queue: int = 10, flush_secs: float = 120, filename_suffix: str = "",
    ) -> None:  # fmt: skip
        self.log_dir = log_dir or os.path.join("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{platform.node()}{comment}")
        self.purge_step, self.max_queue = purge_step, max_queue
        self.flush_secs, self.filename_suffix = flush_secs, filename_suffix
        self._files: dict[str, FileWriter] = {}  # by folder, within `log_dir`
        self._embeddings = projector.ProjectorConfig()
        file = self._get_file_writer()
        if purge_step is not None:
            file.add_event(Event(step=purge_step, wall_time=time.time(), session_log={"status": SessionLog.START}))

    def _get_file_writer(self, folder: str = "") -> FileWriter:
        """Lightning knows it by this name. A file that was closed is followed by a new one."""
        if folder not in self._files:
            path = os.path.join(self.log_dir, folder) if folder else self.log_dir
            self._files[folder] = FileWriter(path, self.max_queue, self.flush_secs, self.filename_suffix)
        return self._files[folder]

    def _add(self, record: Summary, step: int | None = None, walltime: float | None = None, folder: str = "") -> None:
        self._get_file_writer(folder).add_summary(record, step, walltime)

    def get_logdir(self) -> str | os.PathLike[str]:
        """The folder of the event files."""
        return self.log_dir

    def add_scalar(
        self, tag: str, scalar_value: Values, global_step: int | None = None, walltime: float | None = None,
        new_style: bool = False, double_precision: bool = False,
    ) -> None:  # fmt: skip
        """Log a number. In the `new_style` it is stored as a tensor, which may have `double_precision`."""
        value = summary._number("add_scalar", scalar_value)
        if new_style:
            record = summary._tensor(tag, np.array(value, np.float64 if double_precision else np.float32), "scalars")
        elif double_precision:
            raise ValueError("add_scalar: the old style holds only float32; pass new_style=True with double_precision")
        else:
            record = summary._record(tag, simple_value=value)
        self._add(record, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Values], global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log several numbers in one chart. Each is a run, in a folder of its own."""
        for tag, value in {tag: summary._number("add_scalars", x) for tag, x in tag_scalar_dict.items()}.items():
            folder = f"{main_tag.replace('/', '_')}_{tag}"
            self._add(summary._record(main_tag, simple_value=value), global_step, walltime, folder)

    def add_hparams(
        self, hparam_dict: dict[str, summary._Setting], metric_dict: Mapping[str, Values],
        hparam_domain_discrete: Mapping[str, Sequence[summary._Setting]] | None = None, run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:  # fmt: skip
        """Log hyperparameters and the results that they gave, as a run in a folder of its own."""
        records = summary.hparams(hparam_dict, metric_dict, hparam_domain_discrete)
        results = {tag: summary._number("add_hparams", x) for tag, x in metric_dict.items()}
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for record in records:
                run._add(record, global_step)
            for tag, value in results.items():
                run.add_scalar(tag, value, global_step)

    def add_tensor(
        self, tag: str, tensor: Values, global_step: int | None = None, walltime: float | None = None
    ) -> None:
        """Log a whole tensor. bfloat16 is stored as float32."""
        self._add(summary._tensor(tag, array_of("add_tensor", tensor), "tensor"), global_step, walltime)

    def add_histogram(
        self, tag: str, values: Values, global_step: int | None = None, bins: str | Values = "tensorflow",
        walltime: float | None = None, max_bins: int | None = None,
    ) -> None:  # fmt: skip
        """Log how values are spread. `bins` is as for `numpy.histogram`; by default each is a tenth wider."""
        histogram = summary._histogram(array_of("add_histogram", values), bins, max_bins)
        self._add(summary._record(tag, histo=histogram), global_step, walltime)

    def add_histogram_raw(
        self, tag: str, min: Values, max: Values, num: Values, sum: Values, sum_squares: Values, bucket_limits: Values,
        bucket_counts: Values, global_step: int | None = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a histogram that is counted already. The limits are the buckets' right edges."""
        limits, counts = [array_of("add_histogram_raw", x).tolist() for x in (bucket_limits, bucket_counts)]
        if len(limits) != len(counts):
            raise ValueError(f"add_histogram_raw: got {len(limits)} limits for {len(counts)} counts; pass one for each")
        given = {"min": min, "max": max, "num": num, "sum": sum, "sum_squares": sum_squares}
        totals = {name: summary._number("add_histogram_raw", x) for name, x in given.items()}
        histogram = HistogramProto(bucket_limit=limits, bucket=counts, **totals)
        self._add(summary._record(tag, histo=histogram), global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Values, global_step: int | None = None, walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:  # fmt: skip
        """Log an image of bytes, or of numbers from 0 to 1."""
        picture = sheet_of(pixels_of("add_image", img_tensor, dataformats))
        self._add(summary._picture(tag, picture), global_step, walltime)

    def add_images(
        self, tag: str, img_tensor: Values, global_step: int | None = None, walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:  # fmt: skip
        """Log a batch of images, eight to a row."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self, tag: str, img_tensor: Values, box_tensor: Values, global_step: int | None = None,
        walltime: float | None = None, rescale: float = 1, dataformats: str = "CHW",
        labels: str | Sequence[str] | None = None,
    ) -> None:  # fmt: skip
        """Log an image with boxes, each a row of left, top, right and bottom."""
        name, labels = "add_image_with_boxes", [labels] if isinstance(labels, str) else labels
        boxes = array_of(name, box_tensor)
        if labels is not None and len(labels) != len(boxes):
            raise ValueError(f"{name}: got {len(labels)} labels for {len(boxes)} boxes; pass one for each")
        picture = with_boxes(sheet_of(pixels_of(name, img_tensor, dataformats)), boxes, labels, rescale)
        self._add(summary._picture(tag, picture), global_step, walltime)

    def add_figure(
        self, tag: str, figure: Figure | list[Figure], global_step: int | None = None, close: bool = True,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log matplotlib's figures as an image."""
        pixels = [rendered(each, close) for each in (figure if isinstance(figure, list) else [figure])]
        self.add_image(tag, pixels, global_step, walltime, "NHWC")

    def add_video(
        self, tag: str, vid_tensor: Values, global_step: int | None = None, fps: float = 4,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a batch of clips, of shape (N, T, C, H, W), as one GIF."""
        first, *rest = map(sheet_of, pixels_of("add_video", vid_tensor, "NTCHW", "TNHWC"))
        record = summary._picture(tag, first, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
        self._add(record, global_step, walltime)

    def add_audio(
        self, tag: str, snd_tensor: Values, global_step: int | None = None, sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log one channel of sound, clipped to between -1 and 1."""
        if (samples := array_of("add_audio", snd_tensor).squeeze()).ndim != 1:
            raise AssertionError(f"add_audio: got the shape {list(samples.shape)}; pass one channel")
        sound = Summary.Audio(
            sample_rate=sample_rate, num_channels=1, length_frames=len(samples), content_type="audio/wav",
            encoded_audio_string=wav_of(samples, sample_rate),
        )  # fmt: skip
        self._add(summary._record(tag, audio=sound), global_step, walltime)

    def add_text(
        self, tag: str, text_string: str, global_step: int | None = None, walltime: float | None = None
    ) -> None:
        """Log Markdown."""
        self._add(text_pb(f"{tag}/text_summary", [text_string]), global_step, walltime)

    def add_embedding(
        self, mat: Values, metadata: Sequence[object] | None = None, label_img: Values | None = None,
        global_step: int | None = None, tag: str = "default", metadata_header: Sequence[str] | None = None,
    ) -> None:  # fmt: skip
        """Log the rows of a matrix as points for the projector, each with a label or a square image if given."""
        points = array_of("add_embedding", mat)
        images = None if label_img is None else pixels_of("add_embedding", label_img, "NCHW")
        if points.ndim != 2 or any(each is not None and len(each) != len(points) for each in (metadata, images)):
            raise AssertionError(
                f"add_embedding: got points of shape {list(points.shape)}; pass a matrix, with as many labels as rows"
            )
        labels = () if metadata is None else metadata.tolist() if hasattr(metadata, "tolist") else metadata
        if metadata_header and any(len(cast(Sized, row)) != len(metadata_header) for row in labels):
            raise AssertionError(f"add_embedding: the header is {metadata_header}; give each point as many labels")
        step = f"{int(global_step or 0):05}"
        folder = f"{step}/{quote(tag, safe=' ')}"
        files = {"tensors.tsv": _tsv(points.tolist())}
        entry = projector.EmbeddingInfo(tensor_name=f"{tag}:{step}", tensor_path=f"{folder}/tensors.tsv")
        if metadata is not None:
            files["metadata.tsv"] = _tsv([metadata_header, *labels] if metadata_header else [[x] for x in labels])
            entry.metadata_path = f"{folder}/metadata.tsv"
        if images is not None:
            side = math.ceil(math.sqrt(len(images)))
            files["sprite.png"], entry.sprite.image_path = encoded(sheet_of(images, side, side)), f"{folder}/sprite.png"
            entry.sprite.single_image_dim.extend([images.shape[2], images.shape[1]])
        tf.io.gfile.makedirs(os.path.join(self.log_dir, folder))
        for name, content in files.items():
            with tf.io.gfile.GFile(os.path.join(self.log_dir, folder, name), "wb") as file:
                file.write(content)
        self._embeddings.embeddings.append(entry)
        projector.visualize_embeddings(os.fspath(self.log_dir), self._embeddings)

    def add_pr_curve(
        self, tag: str, labels: Values, predictions: Values, global_step: int | None = None, num_thresholds: int = 127,
        weights: Values | None = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log precision against recall, from labels of 0 or 1 and probabilities, at up to 127 thresholds."""
        truth, scores, shares = [
            array_of("add_pr_curve", x) for x in (labels, predictions, 1.0 if weights is None else weights)
        ]
        thresholds = min(num_thresholds, _MOST_THRESHOLDS)
        rows = summary._curve_rows(truth, scores, thresholds, shares)
        self._add(summary._curve(tag, rows, thresholds), global_step, walltime)

    def add_pr_curve_raw(
        self, tag: str, true_positive_counts: Values, false_positive_counts: Values, true_negative_counts: Values,
        false_negative_counts: Values, precision: Values, recall: Values, global_step: int | None = None,
        num_thresholds: int = 127, weights: None = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log precision against recall, from what was counted at each threshold."""
        if weights is not None:
            raise ValueError("add_pr_curve_raw: weights cannot change what is counted already; use add_pr_curve")
        counts = true_positive_counts, false_positive_counts, true_negative_counts, false_negative_counts
        rows = array_of("add_pr_curve_raw", [*counts, precision, recall])
        self._add(summary._curve(tag, rows, min(num_thresholds, _MOST_THRESHOLDS)), global_step, walltime)

    def add_custom_scalars(self, layout: summary._Layout) -> None:
        """Arrange logged numbers in charts: `{category: {title: ["Multiline" or "Margin", tags]}}`."""
        self._add(summary._layout(layout))

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Show several logged numbers in one chart."""
        self.add_custom_scalars({category: {title: ("Multiline", tags)}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Show a logged number between two others."""
        self.add_custom_scalars({category: {title: ("Margin", tags)}})

    def add_mesh(
        self, tag: str, vertices: Values, colors: Values | None = None, faces: Values | None = None,
        config_dict: Mapping[str, object] | None = None, global_step: int | None = None, walltime: float | None = None,
    ) -> None:  # fmt: skip
        """Log a batch of point clouds or meshes. Each argument has the shape (B, N, 3)."""
        record = summary._mesh(tag, {"VERTEX": vertices, "FACE": faces, "COLOR": colors}, config_dict)
        self._add(record, global_step, walltime)

    def add_graph(
        self, model: object, input_to_model: object = None, verbose: bool = False, use_strict_trace: bool = True
    ) -> NoReturn:
        """Raises: the graph would be TorchScript's."""
        raise NotImplementedError("add_graph: rushlight has no TorchScript graph to draw; log str(model) with add_text")

    def add_onnx_graph(self, prototxt: str) -> NoReturn:
        """Raises: ONNX files are not read."""
        raise NotImplementedError(f"add_onnx_graph: rushlight does not read ONNX; open {prototxt} in a viewer for it")

    def flush(self) -> None:
        """Wait until all that was logged is on disk."""
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        """Write what is left, and close the files."""
        while self._files:
            self._files.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _tsv(rows: Sequence[Sequence[object]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
