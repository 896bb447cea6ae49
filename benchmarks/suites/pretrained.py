"""Real models through transformers, beside PyTorch and ONNX Runtime. It needs the `pretrained` extra, and downloads."""

import io
import runpy
import warnings
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from .case import Call, Case, for_libraries
from .data import normal

ENCODER, ENCODER_IN_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
DECODER, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 32


def transformers_on(torch: ModuleType) -> ModuleType:
    if torch.__name__ == "rushlight":
        torch.alias()
    import transformers

    transformers.logging.disable_progress_bar()
    return transformers


def token_ids(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).integers(1000, 20000, shape)


def fastest(model: object, example: object, torch: ModuleType) -> object:
    """PyTorch's own exported programs are no quicker than the model."""
    return torch.export.export(model, (example,)).module() if torch.__name__ == "rushlight" else model


def resnet(torch: ModuleType) -> object:
    if torch.__name__ == "rushlight":
        torch.alias()
    example = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/resnet.py"))
    return example["load"](example["MODEL"])[0]


def classify(images: int, torch: ModuleType) -> Call:
    pixels = torch.from_numpy(normal(images, 3, 224, 224))
    return torch.no_grad()(partial(fastest(resnet(torch), pixels, torch), pixels))


def classify_in_onnx(images: int) -> Call:
    import onnxruntime
    import torch

    pixels, file = normal(images, 3, 224, 224), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # this exporter is deprecated, and needs no further package
        torch.onnx.export(resnet(torch), torch.from_numpy(pixels), file, input_names=["pixels"], dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue())
    return lambda: session.run(None, {"pixels": pixels})[0]


def encode(shape: tuple[int, int], exported: bool, torch: ModuleType) -> Call:
    model, ids = transformers_on(torch).AutoModel.from_pretrained(ENCODER), torch.from_numpy(token_ids(shape))
    model = fastest(model, ids, torch) if exported else model
    return torch.no_grad()(lambda: model(ids).last_hidden_state)


def encode_in_onnx(shape: tuple[int, int]) -> Call:
    import onnxruntime
    from huggingface_hub import hf_hub_download

    session, ids = onnxruntime.InferenceSession(hf_hub_download(ENCODER_IN_ONNX, "onnx/model.onnx")), token_ids(shape)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return lambda: session.run(None, inputs)[0]


def generate(in_int8: bool, torch: ModuleType) -> Call:
    """PyTorch stays in bfloat16. Greedy tokens part ways at the first near tie, so only the first few are compared."""
    transformers = transformers_on(torch)
    model = transformers.AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.bfloat16)
    if in_int8 and torch.__name__ == "rushlight":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    prompt = transformers.AutoTokenizer.from_pretrained(DECODER)("One, two, three, four, five,", return_tensors="pt")
    options = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "do_sample": False}
    return lambda: model.generate(**prompt, **options)[0, : 4 - TOKENS]


CASES = [
    *[
        Case(
            f"MiniLM{', exported' * exported}, {shape[0]} x {shape[1]} tokens",
            for_libraries(partial(encode, shape, exported)) | {"onnxruntime": partial(encode_in_onnx, shape)},
        )
        for shape in [(1, 16), (16, 128)]
        for exported in (False, True)
    ],
    *[
        Case(
            f"ResNet-18, exported, batch of {images}",
            for_libraries(partial(classify, images)) | {"onnxruntime": partial(classify_in_onnx, images)},
        )
        for images in (1, 8)
    ],
    Case(f"SmolLM2-135M, bfloat16, {TOKENS} tokens", for_libraries(partial(generate, False))),
    Case(f"SmolLM2-135M, int8 against bfloat16, {TOKENS} tokens", for_libraries(partial(generate, True))),
]
