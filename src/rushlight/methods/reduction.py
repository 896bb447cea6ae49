"""Reductions, scans and sorting."""

from ..core.forms import inplace
from ..ops import extremes, reduce, scan, softmax, sort, statistics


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
