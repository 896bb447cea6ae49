"""Random fills and draws."""

from ..ops import random


class RandomMethods:
    uniform_ = random.uniform_
    normal_ = random.normal_
