import copy
import gc
import pickle
import threading
import tracemalloc
import weakref

import pytest

import rushlight as torch
from rushlight.autograd import grad


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_attributes():
    x = leaf(1, 2)
    y = x * 2
    assert (x.is_leaf, x.grad_fn, x.grad) == (True, None, None)
    assert (y.is_leaf, y.requires_grad, y.grad_fn.name()) == (False, True, "MulBackward0")
    assert y.grad_fn.next_functions[0][0].variable is x
    assert repr(y).endswith("grad_fn=<MulBackward0>)")
    assert not (x > 1).requires_grad and not y.detach().requires_grad and not y.long().requires_grad


def test_gradients_accumulate_in_place_in_the_layout_of_the_leaf():
    x = torch.ones(2, 3).t().requires_grad_()
    x.sum().backward()
    first = x.grad
    (x * 2).sum().backward()
    assert x.grad is first and first.stride() == x.stride() and first.tolist() == [[3, 3]] * 3


def test_no_two_gradients_share_memory():
    a, b, seed, seen = leaf(1, 2), leaf(3, 4), torch.ones(2, dtype=torch.float64), []
    y = a + b
    y.register_hook(seen.append)
    (y * 1).backward(seed)
    (a + b).backward(seed)
    assert a.grad.tolist() == b.grad.tolist() == [2, 2]
    assert seed.tolist() == seen[0].tolist() == [1, 1]
    c, d = leaf(1), leaf(1)
    ((c + d) * 3 + c * 2).backward()
    assert (c.grad.item(), d.grad.item()) == (5, 3)


def test_derivatives_to_the_fifth_order():
    y = (x := leaf(2)) ** 5
    for expected in 80, 160, 240, 240, 120:
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == expected


def test_a_complex_gradient_points_uphill():
    z = torch.tensor([3 + 4j], requires_grad=True)
    z.abs().backward()
    assert torch.allclose(z.grad, torch.tensor([0.6 + 0.8j]))


def test_second_pass_needs_retain_graph():
    y = (x := leaf(1)).exp()
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match=r"second time.*exp"):
        y.backward()
    assert x.grad.item() == pytest.approx(2 * torch.e)


def test_grad_options():
    x, unused = leaf(1, 2), leaf(0)
    middle = x * 3
    y = (middle * middle).sum()
    assert grad(y, middle, retain_graph=True)[0].tolist() == [6, 12]
    assert grad(y, [x, unused], retain_graph=True, allow_unused=True)[1] is None
    assert grad(y, unused, retain_graph=True, materialize_grads=True)[0].tolist() == [0]
    assert grad(middle, x, torch.eye(2).double(), True, is_grads_batched=True)[0].tolist() == [[3, 0], [0, 3]]
    with pytest.raises(RuntimeError, match="allow_unused"):
        grad(y, unused)
    y.backward(inputs=[middle])
    assert x.grad is None and middle.grad.tolist() == [6, 12]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x.backward(), "scalar"),
        (lambda x: x.backward(torch.ones(3)), r"\[3\]"),
        (lambda x: x.detach().sum().backward(), "does not require grad"),
        (lambda x: (x * 1).requires_grad_(False), "leaf"),
        (lambda x: x.long().requires_grad_(), "floating"),
        (lambda x: setattr(x, "grad", torch.ones(3)), "shape"),
        (lambda x: x.numpy(), "detach"),
        (lambda x: torch.exp(x, out=torch.empty(2).double()), "out="),
        (lambda x: copy.deepcopy(x * 1), "leaf"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(RuntimeError, match=message):
        mistake(leaf(1, 2))


def test_hooks_and_retained_gradients():
    x, calls = leaf(1), []
    y = x * 2
    y.retain_grad()
    y.mul_(3)
    handle = y.register_hook(lambda g: g * 10)
    x.register_post_accumulate_grad_hook(lambda t: calls.append(t.grad.item()))
    y.backward(retain_graph=True)
    handle.remove()
    y.backward()
    assert y.retains_grad and y.grad.item() == 11 and calls == [60, 66]


def test_data_reads_writes_and_replaces():
    x = leaf(1, 2)
    x.register_hook(lambda g: g * 2)
    y = (x * x).sum()
    x.data.add_(1)
    y.backward()
    assert x.tolist() == [2, 3] and x._version == 0
    x.grad, x.data = None, torch.ones(3)
    x.sum().backward()
    assert x.is_leaf and x.grad.dtype is torch.float32 and x.grad.tolist() == [2, 2, 2]


def test_copies_are_leaves_of_their_own():
    x = leaf(1, 2)
    x.sum().backward()
    for twin in copy.deepcopy(x), pickle.loads(pickle.dumps(x)):
        twin.grad = None
        (twin * 5).sum().backward()
        assert twin.grad.tolist() == [5, 5] and x.grad.tolist() == [1, 1]


def test_threads_add_up_their_gradients():
    x = torch.zeros(50_000, requires_grad=True)
    threads = [threading.Thread(target=lambda: [(x * 1).sum().backward() for _ in range(20)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x.grad == 80).all()


def test_anomaly_names_the_forward_line():
    x = leaf(0)
    with torch.autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"(?s)SqrtBackward0.*root = x.sqrt\(\)"):
        root = x.sqrt()
        (root * 0).backward()
    assert not torch.is_anomaly_enabled()


def test_backward_frees_saved_tensors_as_it_goes(no_collector):
    x = leaf(1, 2)
    early = x * 1
    late = early.sin()
    memory, alive = weakref.ref(late._data), []
    y = late.cos().sum()
    early.register_hook(lambda _: alive.append(memory() is not None))
    del late
    y.backward()
    assert alive == [False]


def test_a_training_loop_leaves_no_garbage(no_collector, warming_up):
    w, x = torch.ones(50, 50, requires_grad=True), torch.ones(20, 50)

    def steps(count):
        for _ in range(count):
            hidden = (x @ w).tanh()
            buffer = torch.zeros(2, 50)
            buffer[1] = hidden[0]
            (penalty,) = grad(buffer.exp().sum(), w, create_graph=True)
            (penalty * penalty).sum().backward()
            with torch.no_grad():
                w.sub_(w.grad, alpha=1e-3)
            w.grad = None
        return tracemalloc.get_traced_memory()[0]

    steps(300)  # until its kernels are compiled, which leaves some garbage once
    gc.collect()
    tracemalloc.start()
    try:
        assert -steps(20) + steps(200) < 50_000
    finally:
        tracemalloc.stop()
    assert gc.collect() == 0


def test_a_graph_of_200_000_nodes(no_collector):
    y = x = leaf(1)
    first = weakref.ref((y := -y).grad_fn)
    for _ in range(199_999):
        y = -y
    y.backward()
    del y
    assert x.grad.item() == 1 and first() is None


def test_a_chain_of_5_000_views(no_collector):
    x = leaf(1, 2)
    view = base = x * 1
    for _ in range(5_000):
        view = view[:]
    view.sum().backward(retain_graph=True)
    base.mul_(x)
    view.sum().backward()
    assert x.grad.tolist() == [3, 5]
