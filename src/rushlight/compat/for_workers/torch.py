"""What `import torch` finds in a process that an aliased one has started."""

import importlib
import importlib.util
import os
import sys

del sys.modules[__name__]
if importlib.util.find_spec("rushlight"):
    importlib.import_module("rushlight").alias()
else:  # this is another environment's Python, which may have PyTorch itself
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    importlib.import_module("torch")
