"""The path from which programs import the collation."""

from . import collate as collate
