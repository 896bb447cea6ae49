"""Datasets, the order in which to read them, and the loader that makes batches of them."""

from ...core.lazy import attach_stand_ins as _attach_stand_ins
from ._fetch import get_worker_info as get_worker_info
from ._utils.collate import default_collate as default_collate
from ._utils.collate import default_convert as default_convert
from .dataloader import DataLoader as DataLoader
from .dataset import *
from .distributed import *
from .sampler import *

_attach_stand_ins(__name__)
