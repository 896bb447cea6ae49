"""Text generation with the GPT-2 example. It needs the `examples` extra, and downloads distilgpt2 once."""

import runpy
from pathlib import Path
from types import ModuleType

from .case import Call, Case, for_libraries

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "gpt2.py"
TOKENS = 20


def build(torch: ModuleType) -> Call:
    if torch.__name__ == "rushlight":
        torch.alias()
    example = runpy.run_path(str(EXAMPLE))
    model, tokenizer = example["load"](example["MODEL"])
    prompt = tokenizer.encode("The lamp in the window").ids
    return lambda: torch.tensor([token for token, _ in example["generate"](model, prompt, TOKENS)])


CASES = [Case(f"distilgpt2, {TOKENS} greedy tokens", for_libraries(build))]
