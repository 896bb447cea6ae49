"""Random fills and draws."""

from typing import TYPE_CHECKING

from ._deferred import DeferredOperators

if TYPE_CHECKING:
    from ..ops import random, sampling
else:
    random, sampling = map(DeferredOperators, ("random", "sampling"))


class RandomMethods:
    uniform_ = random.uniform_
    normal_ = random.normal_
    random_ = random.random_

    bernoulli = sampling.bernoulli
    bernoulli_ = sampling.bernoulli_
    cauchy_ = sampling.cauchy_
    exponential_ = sampling.exponential_
    geometric_ = sampling.geometric_
    log_normal_ = sampling.log_normal_
    multinomial = sampling.multinomial
