"""The examples, with their real weights, under PyTorch and under `rushlight run`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

GPT2 = """
import gpt2
model, tokenizer = gpt2.load(folder)
prompt = tokenizer.encode("The lamp in the window was").ids
tokens, logits = zip(*gpt2.generate(model, prompt, 20))
[(_, uncached)] = gpt2.generate(model, [*prompt, *tokens[:-1]], 1)
results = dict(tokens=tokens, logits=torch.stack(logits), uncached=uncached)
"""
RESNET = """
import resnet
from PIL import Image
model, recipe = resnet.load(folder)
with torch.no_grad():
    image = Image.effect_mandelbrot((320, 240), (-2, -1, 1, 1), 50)
    results = dict(logits=model(resnet.prepare(image, recipe)))
"""


def both_ways(tmp_path, name, source):
    try:
        folder = snapshot_download(name, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"])
    except Exception as error:
        pytest.skip(f"the weights of {name} cannot be had: {error}")
    script, output = tmp_path / "program.py", tmp_path / "results.npz"
    script.write_text(
        f"import pathlib, sys, numpy, torch\nsys.path.insert(0, {str(EXAMPLES)!r})\nfolder = {folder!r}\n{source}\n"
        f"numpy.savez({str(output)!r}, library=pathlib.Path(torch.__file__).parent.name, **results)"
    )
    for library, command in ("rushlight", ["-m", "rushlight", "run"]), ("torch", []):
        subprocess.run([sys.executable, "-B", *command, script], check=True, timeout=300)
        with np.load(output) as results:
            assert results["library"] == library
            yield dict(results)


def test_gpt2_gives_the_same_tokens_and_logits(tmp_path):
    ours, theirs = both_ways(tmp_path, "distilbert/distilgpt2", GPT2)
    assert len(ours["tokens"]) == 20 and ours["tokens"].tolist() == theirs["tokens"].tolist()
    np.testing.assert_allclose(ours["logits"], theirs["logits"], rtol=0, atol=1e-3)
    np.testing.assert_allclose(ours["logits"][-1], ours["uncached"], rtol=0, atol=1e-3)


def test_resnet_gives_the_same_logits(tmp_path):
    ours, theirs = both_ways(tmp_path, "timm/resnet18.a1_in1k", RESNET)
    assert ours["logits"].shape == (1, 1000)
    np.testing.assert_allclose(ours["logits"], theirs["logits"], rtol=0, atol=1e-4)
