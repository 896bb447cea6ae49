"""What a launcher tells a rank through its environment. Nothing here needs MPI."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from ..kernels.cores import get_num_threads


class Place(NamedTuple):
    """Where a process stands in its job. In capitals, the fields are the variables that torchrun sets."""

    rank: int
    world_size: int
    local_rank: int
    local_world_size: int


_LAUNCHERS = [  # Slurm comes last, since its variables are still there when it is mpiexec that starts the ranks
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
]


def launched_at() -> Place | None:
    """The place that an MPI launcher gave this process. A rank's children inherit its variables, but not its place."""
    multiprocessing = sys.modules.get("multiprocessing")
    if "TORCHELASTIC_RUN_ID" in os.environ or (multiprocessing and multiprocessing.parent_process()):
        return None
    for names in _LAUNCHERS:
        if all(name in os.environ for name in names):
            rank, size, local_rank, local_sizes = (os.environ[name] for name in names)
            return Place(int(rank), int(size), int(local_rank), _on_this_machine(local_sizes))
    return None


def _on_this_machine(counts: str) -> int:
    """Slurm lists all machines: "4(x2),3" is four ranks on each of the first two, and three on the last."""
    each = [int(count) for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", counts) for _ in range(int(times or 1))]
    return each[int(os.environ["SLURM_NODEID"]) if len(each) > 1 else 0]


def settle_in(place: Place) -> None:
    """Give a rank the variables that torchrun would, and its share of the cores. This may restart the process."""
    os.environ.update({field.upper(): str(value) for field, value in place._asdict().items()})
    if place.local_world_size == place.world_size:  # MPI needs no address, but scripts read these
        os.environ.setdefault("MASTER_ADDR", "localhost")
        os.environ.setdefault("MASTER_PORT", "29500")
    if place.local_world_size > 1 and not os.environ.get("OMP_NUM_THREADS"):
        os.environ["OMP_NUM_THREADS"] = threads = str(_share_of_cores(place.local_world_size))
        os.environ.setdefault("VECLIB_MAXIMUM_THREADS", threads)
        # NumPy's BLAS counted its threads when it was imported.
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _share_of_cores(ranks: int) -> int:
    usable = shared = get_num_threads()
    if hasattr(os, "sched_getaffinity") and (launchers := os.sched_getaffinity(os.getppid())) > os.sched_getaffinity(0):
        shared = len(launchers)  # the launcher has bound this rank to some of its cores, which are a share already
    return max(1, min(usable, shared // ranks))
