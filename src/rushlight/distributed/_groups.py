"""Process groups: who takes part in an operation, and under which rank."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterable
from datetime import timedelta
from typing import ClassVar, Self, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from ..core.arguments import as_int, warn
from ..core.attributes import DeviceLike, require_cpu
from ._job import Job, the_job
from ._launch import launched_at

__all__ = [
    "Backend", "GroupMember", "ProcessGroup", "default_pg_timeout", "destroy_process_group", "get_backend",
    "get_default_backend_for_device", "get_global_rank", "get_group_rank", "get_process_group_ranks", "get_rank",
    "get_world_size", "group", "init_process_group", "is_available", "is_gloo_available", "is_initialized",
    "is_mpi_available", "is_nccl_available", "is_torchelastic_launched", "new_group",
]  # fmt: skip

default_pg_timeout = timedelta(minutes=30)


class Backend(str):
    """The names of backends. "gloo" and "mpi" both mean MPI. `Backend("GLOO")` gives a name in lower case."""

    GLOO, MPI, NCCL = "gloo", "mpi", "nccl"
    default_device_backend_map: ClassVar[dict[str, str]] = {"cpu": GLOO}

    def __new__(cls, name: str = GLOO) -> Self:
        return super().__new__(cls, name.lower())


class ProcessGroup:
    """Some ranks of the job, numbered from 0 among themselves. `init_process_group` and `new_group` make them."""

    def __init__(self, job: Job, ranks: Iterable[int], backend: str, timeout: timedelta) -> None:
        self._job, self._ranks, self._backend, self._timeout = job, tuple(ranks), backend, timeout
        self._channel = (self._ranks, job.count(self._ranks))
        self._comm = job.world.Create_group(job.world.group.Incl(self._ranks))
        _groups.append(self)

    def rank(self) -> int:
        """The number of this process in the group."""
        return self._ranks.index(self._job.rank)

    def size(self) -> int:
        """How many processes the group has."""
        return len(self._ranks)


class GroupMember:
    """`WORLD` is the group of all ranks, once there is one. `new_group` gives outsiders `NON_GROUP_MEMBER`."""

    WORLD: ClassVar[ProcessGroup | None] = None
    NON_GROUP_MEMBER = -100


group = GroupMember
GroupLike: TypeAlias = ProcessGroup | int | None

_groups: list[ProcessGroup] = []  # those not yet destroyed


def is_available() -> bool:
    """True: this module is always there. `is_mpi_available` tells whether it has the MPI to run on."""
    return True


def is_mpi_available() -> bool:
    """Whether the `mpi` extra is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_gloo_available() -> bool:
    """Whether asking for "gloo" works, which it does on MPI."""
    return is_mpi_available()


def is_nccl_available() -> bool:
    """False: NCCL is for GPUs."""
    return False


def is_torchelastic_launched() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_initialized() -> bool:
    """Whether there is a default process group."""
    return GroupMember.WORLD is not None


def init_process_group(
    backend: str | None = None, init_method: str | None = None, timeout: timedelta | None = None, world_size: int = -1,
    rank: int = -1, store: None = None, group_name: str = "", pg_options: None = None, device_id: DeviceLike = None,
) -> None:  # fmt: skip
    """Join the ranks that `mpiexec` started. A process that was started alone is a world of one.

    The launcher has introduced the ranks, so the address in `init_method` is not needed, and `world_size` and `rank`
    are only checked. `timeout` limits each later wait for the other ranks, but not this one.
    """
    name = "init_process_group"
    if is_initialized():
        raise ValueError(f"{name}: there is a default process group already; call destroy_process_group first")
    if store is not None or group_name:
        raise NotImplementedError(f"{name}: MPI finds the ranks by itself; leave out store and group_name")
    backend, timeout = _checked_options(name, backend or Backend.GLOO, timeout, pg_options, device_id)
    stated = {key: os.environ[key.upper()] for key in ("rank", "world_size") if os.environ.get(key.upper())}
    stated |= dict(parse_qsl(urlsplit(init_method or "").query))
    rank = int(stated.get("rank", -1)) if rank == -1 else as_int(name, "rank", rank)
    world_size = int(stated.get("world_size", -1)) if world_size == -1 else as_int(name, "world_size", world_size)
    job = _join(name, rank, world_size)
    GroupMember.WORLD = ProcessGroup(job, range(job.size), backend, timeout)


def _join(name: str, rank: int, world_size: int) -> Job:
    place = launched_at()
    if world_size > 1 and place is None:
        raise RuntimeError(
            f"{name}: this process is meant to be one of {world_size} ranks, but MPI did not launch it, and ranks from "
            "torchrun or multiprocessing cannot reach each other; start the script with "
            f"`mpiexec -n {world_size} rushlight run {sys.argv[0]}`, and take the rank from the variable RANK"
        )
    try:
        job = the_job()
    except (ImportError, RuntimeError) as error:  # mpi4py raises the second if it finds no MPI library
        raise RuntimeError(f"{name}: cannot load MPI; install it with `pip install 'rushlight[mpi]'`") from error
    if place is not None and place.world_size != job.size:
        raise RuntimeError(
            f"{name}: the launcher started {place.world_size} ranks but MPI sees {job.size}; use the mpiexec of the "
            "MPI library that mpi4py loads, or give srun the --mpi option for that library"
        )
    if rank not in (-1, job.rank) or world_size not in (-1, job.size):
        raise ValueError(
            f"{name}: got rank={rank} and world_size={world_size}, but MPI launched this process as rank {job.rank} of "
            f"{job.size}; leave both out, or change the -n of mpiexec"
        )
    return job


def _checked_options(
    name: str, backend: str, timeout: timedelta | None, pg_options: None, device_id: DeviceLike
) -> tuple[str, timedelta]:
    backend = backend.lower()
    if not {"gloo", "mpi", "cpu:gloo", "cpu:mpi"} & set(backend.split(",")):
        kind = RuntimeError if "nccl" in backend else ValueError
        raise kind(f'{name}: rushlight runs on the CPU, over MPI, and has no backend "{backend}"; pass "gloo" or "mpi"')
    if pg_options is not None:
        raise NotImplementedError(f"{name}: MPI takes no pg_options; leave them out")
    require_cpu(name, device_id)
    if not isinstance(timeout, timedelta | None):
        raise TypeError(f"{name}: timeout is {timeout!r}; pass a datetime.timedelta")
    return backend, default_pg_timeout if timeout is None else timeout


def new_group(
    ranks: Iterable[int] | None = None, timeout: timedelta | None = None, backend: str | None = None,
    pg_options: None = None, use_local_synchronization: bool = False, group_desc: str | None = None,
    device_id: DeviceLike = None, sort_ranks: bool = True,
) -> ProcessGroup | int:  # fmt: skip
    """A group of some ranks, by default all. Only they wait for each other, as with `use_local_synchronization`.

    The other ranks get `GroupMember.NON_GROUP_MEMBER`. `group_desc` is a label for the reader of the call.
    """
    name = "new_group"
    world = require_group(name, None)
    backend, timeout = _checked_options(name, backend or world._backend, timeout, pg_options, device_id)
    members = list(world._ranks) if ranks is None else [as_int(name, "each rank", rank) for rank in ranks]
    if len(set(members) & set(world._ranks)) != len(members):
        raise ValueError(f"{name}: got the ranks {members}; pass distinct ones from 0 to {world.size() - 1}")
    if world.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    return ProcessGroup(world._job, sorted(members) if sort_ranks else members, backend, timeout)


def destroy_process_group(group: GroupLike = None) -> None:
    """Give up a group. By default give up all, after which `init_process_group` may be called again."""
    if group == GroupMember.NON_GROUP_MEMBER:
        return
    chosen = require_group("destroy_process_group", group)
    for each in list(_groups) if chosen is GroupMember.WORLD else [chosen]:
        _groups.remove(each)
        each._comm.Free()
    if not _groups:
        GroupMember.WORLD = None


def require_group(name: str, group: GroupLike) -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError(f"{name}: the default process group has not been initialized; call init_process_group first")
    if group is None:
        return GroupMember.WORLD
    if not isinstance(group, ProcessGroup) or group not in _groups:
        raise ValueError(f"{name}: {group!r} is no live group with this rank in it; pass one from new_group, or None")
    return group


def _get_default_group() -> ProcessGroup:
    """Private in PyTorch, but packages call it."""
    return require_group("_get_default_group", None)


def taking_part(name: str, group: GroupLike) -> ProcessGroup | None:
    """The group of an operation, or None for a rank that is outside it and so has nothing to do."""
    if group == GroupMember.NON_GROUP_MEMBER:
        warn(f"{name}: rank {get_rank()} is not in the group, so the call does nothing; make it on members alone")
        return None
    return require_group(name, group)


def peer(name: str, group: ProcessGroup, role: str, rank: int | None, group_rank: int | None, default: int = -1) -> int:
    """The group's number for a process that was given as `role`, by its global rank, or as `group_role`."""
    if rank is not None and group_rank is not None:
        raise ValueError(f"{name}: got both {role} and group_{role}; pass one")
    if group_rank is not None:
        if not 0 <= as_int(name, f"group_{role}", group_rank) < group.size():
            raise ValueError(f"{name}: group_{role} is {group_rank}; pass 0 to {group.size() - 1}")
        return int(group_rank)
    if rank is None and default < 0:
        raise ValueError(f"{name}: got neither {role} nor group_{role}; pass one")
    if (rank := default if rank is None else as_int(name, role, rank)) not in group._ranks:
        raise ValueError(f"{name}: {role} is {rank}; pass one of the group's ranks, {list(group._ranks)}")
    return group._ranks.index(rank)


def get_rank(group: GroupLike = None) -> int:
    """The number of this process in a group, by default in the whole job; -1 if it is not a member."""
    return -1 if group == GroupMember.NON_GROUP_MEMBER else require_group("get_rank", group).rank()


def get_world_size(group: GroupLike = None) -> int:
    """How many processes a group has, by default the whole job; -1 if this one is not a member."""
    return -1 if group == GroupMember.NON_GROUP_MEMBER else require_group("get_world_size", group).size()


def get_backend(group: GroupLike = None) -> str:
    """The backend that was asked for, by default "gloo". MPI does the work under every name."""
    return require_group("get_backend", group)._backend


def get_default_backend_for_device(device: DeviceLike) -> str:
    """The backend to ask for: "gloo" for the CPU. Any other device is refused."""
    require_cpu("get_default_backend_for_device", device)
    return Backend.GLOO


def get_process_group_ranks(group: GroupLike) -> list[int]:
    """The global ranks of a group's members, in the group's order."""
    return list(require_group("get_process_group_ranks", group)._ranks)


def get_group_rank(group: GroupLike, global_rank: int) -> int:
    """The number that a process has in a group."""
    return peer("get_group_rank", require_group("get_group_rank", group), "rank", global_rank, None)


def get_global_rank(group: GroupLike, group_rank: int) -> int:
    """The number that a member of a group has in the whole job."""
    members = require_group("get_global_rank", group)
    return members._ranks[peer("get_global_rank", members, "rank", None, group_rank)]
