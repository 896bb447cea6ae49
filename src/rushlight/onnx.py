"""ONNX export, which rushlight lacks."""

from .compat.eager import never
from .compat.refusals import refusal

is_in_onnx_export = never
export = refusal("onnx.export", "rushlight cannot write ONNX; save the state_dict(), and export the model in PyTorch")
