"""The peak memory of operators, beyond their inputs, at one size and at ten times that size. Linux only.

    python benchmarks/memory.py

Each figure is from a process of its own: how far its resident memory rose during one call, after a smaller call has
loaded the code. An operator that needs only bounded scratch stays near the size of its result.
"""

import importlib
import importlib.util
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from suites.data import labels, mask, normal

# For each: the inputs at a scale, and the call.
CASES = {
    "triu": (lambda n: [normal(4 * n, 1024, 1024)], lambda torch, x: x.triu()),
    "nonzero, 5%": (lambda n: [mask(0.05, 8 * n, 1024, 1024)], lambda torch, x: x.nonzero()),
    "isnan": (lambda n: [normal(8 * n, 1024, 1024)], lambda torch, x: x.isnan()),
    "bincount": (lambda n: [labels(1000, n << 22)], lambda torch, x: x.bincount()),
    "softmax": (lambda n: [normal(4096 * n, 1024)], lambda torch, x: x.softmax(-1)),
    "layer_norm": (lambda n: [normal(4096 * n, 1024)], lambda torch, x: torch.nn.functional.layer_norm(x, (1024,))),
    "conv2d 3x3": (
        lambda n: [normal(16 * n, 64, 56, 56), normal(64, 64, 3, 3)],
        lambda torch, x, w: torch.nn.functional.conv2d(x, w, padding=1),
    ),
    "causal attention, longer": (
        lambda n: [normal(1, 8, 1024 * n, 64)],
        lambda torch, x: torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    ),
}
MIB = 1 << 20


def status(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(library: str, name: str, scale: int) -> tuple[float, float]:
    """The size of the result and the rise in memory, in MiB."""
    torch, (inputs, call) = importlib.import_module(library), CASES[name]
    first, *rest = map(torch.from_numpy, inputs(scale))
    call(torch, first[:, :, :128] if len(first) == 1 else first[: len(first) // (4 * scale)], *rest)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = status("VmRSS")
    result = call(torch, first, *rest)
    return result.nbytes / MIB, status("VmHWM") - before


def main() -> None:
    libraries = [name for name in ("rushlight", "torch") if importlib.util.find_spec(name)]
    print(f"{'MiB':26}{'size':>6}{'result':>11}" + "".join(f"{name:>11}" for name in libraries))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in CASES:
            for scale in 1, 10:
                sizes, rises = zip(*[pool.submit(measure, library, name, scale).result() for library in libraries])
                print(f"{name:26}{scale:5}x" + "".join(f"{each:11.1f}" for each in (sizes[0], *rises)), flush=True)


if __name__ == "__main__":
    main()
