"""A MkDocs hook that writes the API reference from the docstrings.

It reads the running library rather than its source, since many operators are made by factories or load on first use.
"""

import functools
import inspect
import re

import rushlight
import rushlight.nn.utils.prune

NAMESPACES = """
    rushlight rushlight.Tensor rushlight.autograd rushlight.autograd.functional rushlight.autograd.forward_ad
    rushlight.func rushlight.linalg rushlight.fft rushlight.special rushlight.signal.windows rushlight.nested
    rushlight.testing rushlight.serialization rushlight.nn rushlight.nn.functional rushlight.nn.init rushlight.nn.utils
    rushlight.nn.utils.prune rushlight.nn.utils.rnn rushlight.optim rushlight.optim.lr_scheduler rushlight.utils.data
    rushlight.distributions rushlight.distributed rushlight.export rushlight.sparse rushlight.profiler
"""


def members(space):
    for name in sorted(getattr(space, "__all__", dir(space)), key=str.lower):
        value = getattr(space, name)
        source = value.func if isinstance(value, functools.partial) else getattr(value, "fget", value)
        ours = (getattr(source, "__module__", None) or "").startswith("rushlight")
        if name[0] != "_" and ours and (inspect.isroutine(source) or inspect.isclass(source)):
            yield name, value


def entry(name, value, depth):
    try:
        signature = str(inspect.signature(value)).replace("'", "")
    except (TypeError, ValueError):
        signature = ""
    text = re.sub(r"(?m)^>>> .*(\n.+)*", lambda example: f"```python\n{example[0]}\n```", inspect.getdoc(value) or "")
    return f"{'#' * depth} `{name}`\n\n```python\n{name}{signature}\n```\n\n{text}\n"


def page(path):
    yield f"# `{path}`\n"
    for name, value in members(functools.reduce(getattr, path.split(".")[1:], rushlight)):
        yield entry(name, value, 2)
        if isinstance(value, type) and value is not rushlight.Tensor:
            own = [pair for pair in members(value) if pair[0] in vars(value) or name == "Module"]
            yield from (entry(f"{name}.{method}", function, 3) for method, function in own if function.__doc__)


def on_config(config):
    config.nav.append({"Reference": [f"reference/{path}.md" for path in NAMESPACES.split()]})


def on_files(files, config):
    from mkdocs.structure.files import File  # the tests read this module without MkDocs

    for path in NAMESPACES.split():
        files.append(File.generated(config, f"reference/{path}.md", content="\n".join(page(path))))
