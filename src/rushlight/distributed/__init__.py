"""Communication between the processes of a job, on MPI. Nothing starts or needs MPI before `init_process_group`."""

from ..core.lazy import attach_stand_ins as _attach_stand_ins
from ._collectives import *
from ._groups import *
from ._groups import _get_default_group as _get_default_group
from ._messages import *
from ._objects import *
from ._reductions import *
from ._work import *

_attach_stand_ins(__name__)
