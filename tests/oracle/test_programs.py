"""Random programs of views, indexing and writes leave the same tensors, over the same memory, as under PyTorch."""

import math
import random

import pytest

from tests.oracle.twins import Twins, error_difference


def dim(rng, shape):
    return (
        rng.randint(-len(shape) - 1, len(shape))
        if rng.random() < 0.1 or not shape
        else rng.randrange(-len(shape), len(shape))
    )


def dims(rng, shape):
    return tuple(rng.sample(range(len(shape)), rng.randint(0, len(shape))))


def refactored(rng, shape):
    left, sizes = math.prod(shape), []
    for _ in range(rng.randint(0, 3)):
        sizes.append(rng.choice([n for n in range(1, 13) if left % n == 0]))
        left //= sizes[-1]
    sizes.insert(rng.randint(0, len(sizes)), rng.choice([left, -1]))
    return tuple(sizes)


def nested(shape, leaf):
    return [nested(shape[1:], leaf) for _ in range(shape[0])] if shape else leaf()


def key(rng, shape, advanced):
    items, at = [], 0
    for _ in range(rng.randint(1, len(shape) + 1)):
        size = shape[at] if at < len(shape) else 2
        kind = rng.choice(["int", "slice", "slice", "None", "..."] + ["index", "index", "mask", "bool"] * advanced)
        slack = rng.random() < 0.05 or not size

        def position(size=size, slack=slack):
            return rng.randrange(-size - slack, size + slack)

        if kind == "int":
            items.append(rng.choice(["{}", "{}", "torch.tensor({})", "np.int64({})"]).format(position()))
        elif kind == "slice":
            start, stop = (rng.choice(["", "", rng.randint(-size - 1, size + 1)]) for _ in range(2))
            items.append(f"{start}:{stop}:{rng.choice(['', '', '', 1, 2, 3])}")
        elif kind == "index":
            positions = nested(rng.choice([(1,), (2,), (2,), (2, 1), (1, 2), (0,)]), position)
            items.append(rng.choice(["{}", "torch.tensor({}).long()", "torch.tensor({}).int()"]).format(positions))
        elif kind == "mask":
            covered = shape[at : at + rng.randint(1, 2)]
            items.append(f"torch.tensor({nested(covered, lambda: rng.random() < 0.5)}).bool().view({covered})")
            at += len(covered) - 1
        elif kind == "bool":
            items.append(rng.choice(["True", "True", "False", "torch.tensor(True)"]))
        elif kind not in items:
            items.append(kind)
            at = max(at, len(shape) - rng.randint(0, 2)) if kind == "..." else at
        at += kind in ("int", "slice", "index", "mask")
    return ", ".join(items) + ("," if len(items) > 1 or items[0][0] == "[" else "")


def derived(rng, x, shape, other):
    """An expression that makes a tensor from `x`."""
    d, e, n = dim(rng, shape), dim(rng, shape), rng.randint(-2, 3)
    stretched = [2] * rng.randint(0, 1) + [rng.choice([-1, 3 if size == 1 else size]) for size in shape]
    flag = rng.random() < 0.5
    return rng.choice([
        *[f"{x}[{key(rng, shape, advanced)}]" for advanced in (False, False, False, True, True, True)],
        f"{x}.transpose({d}, {e})", f"{x}.permute({rng.sample(range(len(shape)), len(shape))})", f"{x}.mT",
        f"{x}.movedim({d}, {e})", f"{x}.view({refactored(rng, shape)})", f"{x}.reshape({refactored(rng, shape)})",
        f"{x}.flatten({d}, {e})", f"{x}.ravel()", f"{x}.unsqueeze({d})", f"{x}.squeeze()", f"{x}.expand({stretched})",
        f"{x}.select({d}, {n})", f"{x}.narrow({d}, {n}, {rng.randint(0, 2)})", f"{x}.diagonal({n}, {d}, {e})",
        f"{x}.unbind({d})[-1]", f"{x}.detach()", f"{x}.contiguous()", f"{x}.clone()", f"{x}.double()",
        f"{x}.contiguous(memory_format=torch.channels_last)", f"torch.ones_like({x})", f"{x} + 1", f"2 - {x}",
        f"-{x}", f"{x} + {other}", f"({x} > {other}).long()", f"torch.where({x} > 9, {x}, {other})",
        f"torch.cat([{x}, {x}], {d})", f"torch.stack([{x}, {x}], {d})", f"torch.cat([{x}, {other}], {d})",
        f"{x}.sum({dims(rng, shape)}, {flag})", f"{x}.any({dims(rng, shape)}, {flag}).long()",
        f"{x}.max({d}, {flag}).values", f"{x}.max({d}, {flag}).indices", f"{x} @ {x}.mT", f"{x} @ {other}",
    ])  # fmt: skip


def write(rng, x, shape, other):
    """A statement that changes `x`. No cell gets two different values, since PyTorch may keep either."""
    basic, advanced = key(rng, shape, False), key(rng, shape, True)
    return rng.choice([
        f"{x}[{basic}] = -7", f"{x}[{advanced}] = -8", f"{x}[{advanced}] = {x}.new_tensor(-9)",
        f"{x}[{basic}] = {other}.clone()", f"{x}[{basic}] += 3", f"{x}[{advanced}] *= 2",
        f"{x}[{advanced}] = {x}[{advanced}][None] + 1", f"{x}[{x} > 9] = 4", f"{x}.fill_(5)", f"{x}.neg_()",
        f"{x} += {other}.clone()", f"{x} *= {x}", f"{x}.copy_({other}.clone())", f"torch.add({x}, 1, out={x})",
        f"{x}.masked_fill_({x} > 5, 0)", f"{x}.transpose_({dim(rng, shape)}, 0)", f"{x}.unsqueeze_({dim(rng, shape)})",
    ])  # fmt: skip


def first_disagreement(seed):
    rng = random.Random(seed)
    shape = [rng.choice([1, 2, 2, 3, 3, 4, 4, 0 if seed % 5 == 0 else 2]) for _ in range(rng.randint(1, 4))]
    twins, names = Twins(f"x0 = torch.arange({math.prod(shape)}).reshape({shape})"), ["x0"]
    for step in range(1, 12):
        x, other, new = rng.choice(names[-3:]), rng.choice(names), f"x{step}"
        shape, strides, writes = tuple(twins.theirs[x].shape), twins.theirs[x].stride(), rng.random() < 0.35
        if math.prod(shape) > 500 or len(shape) > 6:
            break
        line = write(rng, x, shape, other) if writes else f"{new} = {derived(rng, x, shape, other)}"
        if writes and 0 in strides and "fill_(5)" not in line:
            continue  # we refuse every write that could give one cell two values, and PyTorch only some
        ours, theirs = twins.run(line)
        if ours and not theirs and (isinstance(ours, IndexError) if writes else twins.theirs[new].numel() == 0):
            ours, writes = None, True  # with nothing to compute PyTorch skips its checks, but it must change nothing
        if ours or theirs:
            if problem := error_difference(ours, theirs):
                return problem, twins.lines
            if writes and isinstance(theirs, IndexError):
                break  # PyTorch has written the cells before the bad index
            continue
        names += [] if writes else [new]
        for name in names if writes else [new]:  # a write shows which tensors share memory
            if problem := twins.difference(name):
                copied_by_index = not writes and f"{x}[" in line and twins.ours[name]._base is None
                mixed_layouts = not writes and other in line and twins.theirs[other].stride() != strides
                if (copied_by_index or mixed_layouts) and not twins.difference(name, strides=False):
                    return None  # here our dims may lie in another order, after which the programs would part
                return f"{name} is {problem}", twins.lines
    return None


@pytest.mark.parametrize("start", range(0, 2000, 200))
def test_programs(start):
    assert list(filter(None, map(first_disagreement, range(start, start + 200)))) == []
