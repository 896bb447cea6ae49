"""Reductions, scans and sorting."""

from typing import TYPE_CHECKING

from ..core.forms import inplace
from ..ops import reduce
from ._deferred import DeferredOperators

if TYPE_CHECKING:
    from ..ops import calculus, extremes, histogram, order, scan, softmax, sort, statistics, unique
else:
    calculus, extremes, histogram, order, scan, softmax, sort, statistics, unique = map(
        DeferredOperators,
        ("calculus", "extremes", "histogram", "order", "scan", "softmax", "sort", "statistics", "unique"),
    )


class ReductionMethods:
    sum = reduce.sum
    mean = reduce.mean
    nansum = reduce.nansum
    nanmean = reduce.nanmean
    any = reduce.any
    all = reduce.all
    sum_to_size = reduce.sum_to_size

    amax = extremes.amax
    amin = extremes.amin
    aminmax = extremes.aminmax
    argmax = extremes.argmax
    argmin = extremes.argmin
    max = extremes.max
    min = extremes.min

    var = statistics.var
    std = statistics.std
    cov = statistics.cov
    corrcoef = statistics.corrcoef

    logsumexp = softmax.logsumexp
    log_softmax = softmax.log_softmax
    softmax = softmax.softmax

    prod = scan.prod
    cumsum, cumsum_ = scan.cumsum, inplace(scan.cumsum)
    cumprod, cumprod_ = scan.cumprod, inplace(scan.cumprod)
    cummax = scan.cummax
    cummin = scan.cummin
    logcumsumexp = scan.logcumsumexp

    argsort = sort.argsort
    msort = sort.msort
    topk = sort.topk
    sort = sort.sort

    kthvalue = order.kthvalue
    median = order.median
    nanmedian = order.nanmedian
    mode = order.mode
    quantile = order.quantile
    nanquantile = order.nanquantile

    unique_consecutive = unique.unique_consecutive
    unique = unique.unique

    histc = histogram.histc
    histogram = histogram.histogram
    diff = calculus.diff
