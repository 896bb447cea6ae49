"""Communication between the processes of a job, on MPI. Nothing starts or needs MPI before `init_process_group`."""

from ..core.lazy import also_known_as as _also_known_as
from ._collectives import *
from ._groups import *
from ._groups import _get_default_group as _get_default_group
from ._messages import *
from ._objects import *
from ._reductions import *
from ._work import *

_also_known_as(__name__, "distributed_c10d")
