"""Collectives through which gradients flow."""

from . import functional as functional
from .functional import *
