"""The records of an event file, where TensorBoard has no function that makes them without TensorFlow."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.custom_scalar import metadata as layout_metadata
from tensorboard.plugins.hparams import api_pb2, plugin_data_pb2
from tensorboard.plugins.hparams import metadata as hparams_metadata
from tensorboard.plugins.hparams import summary_v2 as hp
from tensorboard.plugins.mesh import metadata as mesh_metadata
from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData
from tensorboard.plugins.pr_curve import metadata as curve_metadata
from tensorboard.util.tensor_util import make_tensor_proto

from ...core.tensor import Tensor
from ._media import Values, array_of, encoded

__all__ = ["hparams"]

_Setting: TypeAlias = "bool | str | float | Tensor | None"
_Layout: TypeAlias = Mapping[str, Mapping[str, tuple[str, Sequence[str]]]]

_POSITIVE_EDGES = np.cumprod([1e-12, *[1.1] * 773])  # TensorFlow's, which end below 1e20
_EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES])


def _record(tag: str, **content: object) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, **content)])


def _number(name: str, x: Values) -> float:
    if (array := array_of(name, x)).size != 1:
        raise AssertionError(f"{name}: got {array.size} values; pass one, such as their mean")
    return float(array.item())


def _tensor(tag: str, content: np.ndarray | bytes, plugin: str) -> Summary:
    metadata = SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name=plugin))
    return _record(tag, tensor=make_tensor_proto(content), metadata=metadata)


def _picture(tag: str, picture: Image.Image, format: str = "PNG", **options: object) -> Summary:
    size = {"height": picture.height, "width": picture.width, "colorspace": len(picture.getbands())}
    return _record(tag, image=Summary.Image(encoded_image_string=encoded(picture, format, **options), **size))


def _histogram(values: np.ndarray, bins: str | Values, max_bins: int | None) -> HistogramProto:
    values = values.astype(np.float64).ravel()
    if isinstance(bins, str):
        counts, edges = np.histogram(values, _EDGES if bins == "tensorflow" else bins)
    else:
        counts, edges = np.histogram(values, array_of("add_histogram", bins).tolist())
    if not counts.any():
        raise ValueError(f"add_histogram: none of the {values.size} values is in a bin; pass some finite ones")
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    first, last = np.flatnonzero(counts)[[0, -1]]
    # A bucket has only a right edge, so an empty one comes first.
    return HistogramProto(
        min=values.min(), max=values.max(), num=values.size, sum=values.sum(), sum_squares=values @ values,
        bucket_limit=edges[first : last + 2].tolist(), bucket=[0, *counts[first : last + 1].tolist()],
    )  # fmt: skip


def _curve_rows(labels: np.ndarray, predictions: np.ndarray, thresholds: int, weights: np.ndarray) -> np.ndarray:
    """True and false positives, true and false negatives, precision and recall, at each threshold."""
    places = np.floor(predictions * (thresholds - 1))
    true, false = [
        np.histogram(places, thresholds, (0, thresholds - 1), weights=share * weights)[0][::-1].cumsum()[::-1]
        for share in (labels.astype(np.float64), 1.0 - labels)
    ]
    precision, recall = true / np.maximum(true + false, 1e-7), true / max(true[0], 1e-7)
    return np.stack([true, false, false[0] - false, true[0] - true, precision, recall])


def _curve(tag: str, rows: np.ndarray, thresholds: int) -> Summary:
    metadata = curve_metadata.create_summary_metadata(None, None, thresholds)
    return _record(tag, tensor=make_tensor_proto(rows.astype(np.float32)), metadata=metadata)


def _mesh(tag: str, parts: Mapping[str, Values | None], config: Mapping[str, object] | None) -> Summary:
    arrays = {
        MeshPluginData.ContentType.Value(kind): array_of("add_mesh", x) for kind, x in parts.items() if x is not None
    }
    present, record = mesh_metadata.get_components_bitmask(arrays), Summary()
    for kind, array in arrays.items():
        if array.shape[2:] != (3,):
            raise ValueError(f"add_mesh: got the shape {list(array.shape)}; pass (B, N, 3)")
        metadata = mesh_metadata.create_summary_metadata(
            tag, None, kind, present, array.shape, json_config=json.dumps(config or {}, sort_keys=True)
        )
        content = make_tensor_proto(array.astype(np.float32))
        record.value.add(tag=mesh_metadata.get_instance_name(tag, kind), tensor=content, metadata=metadata)
    return record


def _layout(layout: _Layout) -> Summary:
    def chart(title: str, kind: str, tags: Sequence[str]) -> layout_pb2.Chart:
        if kind != "Margin":
            return layout_pb2.Chart(title=title, multiline={"tag": tags})
        if len(tags) != 3:
            raise AssertionError(f"add_custom_scalars: the margin chart has the tags {tags}; pass value, lower, upper")
        return layout_pb2.Chart(title=title, margin={"series": [dict(zip(("value", "lower", "upper"), tags))]})

    categories = [
        {"title": name, "chart": [chart(title, *content) for title, content in charts.items()]}
        for name, charts in layout.items()
    ]
    content = layout_pb2.Layout(category=categories).SerializeToString()
    return _tensor(layout_metadata.CONFIG_SUMMARY_TAG, content, layout_metadata.PLUGIN_NAME)


def hparams(
    hparam_dict: dict[str, _Setting] | None = None, metric_dict: Mapping[str, Values] | None = None,
    hparam_domain_discrete: Mapping[str, Sequence[_Setting]] | None = None,
) -> tuple[Summary, Summary, Summary]:  # fmt: skip
    """The three records of a run's hyperparameters: the experiment, the start and the end. Lightning writes them."""
    if not isinstance(hparam_dict, dict) or not isinstance(metric_dict, dict):
        raise TypeError(f"add_hparams: got {type(hparam_dict).__name__} and {type(metric_dict).__name__}; pass dicts")
    settings = {}
    for name, x in hparam_dict.items():
        if isinstance(x, (bool, str, int, float, Tensor)):
            settings[name] = _number("add_hparams", x) if isinstance(x, Tensor) else x
        elif x is not None:
            raise ValueError(f"add_hparams: {name} is a {type(x).__name__}; pass a number, bool, string or tensor")
    domains = {name: hp.Discrete(values) for name, values in (hparam_domain_discrete or {}).items()}
    if strays := domains.keys() - hparam_dict.keys():
        raise TypeError(f"add_hparams: {sorted(strays)} have a domain and no value; add them to hparam_dict")
    columns = [hp.HParam(name, domains.get(name)) for name in settings]
    end = plugin_data_pb2.HParamsPluginData(session_end_info={"status": api_pb2.STATUS_SUCCESS})
    return (
        hp.hparams_config_pb(columns, [hp.Metric(name) for name in metric_dict]),
        hp.hparams_pb(settings, trial_id=""),  # with no name, each run is a row of its own
        _record(hparams_metadata.SESSION_END_INFO_TAG, metadata=hparams_metadata.create_summary_metadata(end)),
    )
