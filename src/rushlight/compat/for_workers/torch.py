"""What `import torch` finds in a worker that an aliased process has spawned."""

import sys

from rushlight.compat.aliasing import alias

del sys.modules[__name__]
alias()
