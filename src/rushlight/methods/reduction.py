"""Reductions, scans and sorting."""

from ..ops import extremes, reduce


class ReductionMethods:
    sum = reduce.sum
    mean = reduce.mean
    any = reduce.any
    all = reduce.all
    sum_to_size = reduce.sum_to_size

    amax = extremes.amax
    amin = extremes.amin
    argmax = extremes.argmax
    argmin = extremes.argmin
    max = extremes.max
    min = extremes.min
