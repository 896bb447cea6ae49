"""The five operators on more than 2**31 elements. Zeros that are never written take no memory."""

import math

import pytest

import rushlight as torch

ROWS, COLUMNS = (1 << 15) + 2, 1 << 16
LAST = ROWS * COLUMNS - 1


@pytest.fixture
def x():
    matrix = torch.zeros(ROWS, COLUMNS, dtype=torch.uint8)
    matrix[0, -1], matrix[-1, 0], matrix[-1, -1] = 1, 2, 3
    return matrix


def test_nonzero_bincount_and_squeeze(x):
    assert x.nonzero().tolist() == [[0, COLUMNS - 1], [ROWS - 1, 0], [ROWS - 1, COLUMNS - 1]]
    vector = x.view(1, -1, 1).squeeze()
    assert vector.nonzero().tolist() == [[COLUMNS - 1], [LAST - COLUMNS + 1], [LAST]]
    assert vector.bincount().tolist() == [LAST - 2, 1, 1, 1]


def test_triu_and_tril(x):
    def corners(matrix):
        return matrix[:: ROWS - 1, :: COLUMNS - 1].tolist()

    assert corners(x.tril()) == [[0, 0], [2, 0]]
    assert corners(x.triu_(2 - ROWS)) == [[0, 1], [0, 3]]


def test_isnan():
    halves = torch.zeros(LAST + 1, dtype=torch.float16)
    halves[-2] = math.nan
    assert halves.isnan().nonzero().tolist() == [[LAST - 1]]
