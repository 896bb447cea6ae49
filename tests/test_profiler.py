"""The profiler's events, tables, schedules and traces."""

import gzip
import json
import threading

import pytest

import rushlight as torch
from rushlight import kernels
from rushlight.profiler import ProfilerActivity, profile, record_function, schedule, tensorboard_trace_handler


def names(events):
    return [event.name for event in events]


def test_a_training_step_by_operator_and_node():
    weight = torch.ones(3, 2, requires_grad=True)
    x, optimizer = torch.ones(4, 3), torch.optim.SGD([weight], 0.5)
    with profile(record_shapes=True) as taken:
        with record_function("forward"):
            loss = (x @ weight).sum() * x.size(0) * x.shape[1]
        loss.backward()
        optimizer.step()
    forward, backward, step = [event for event in taken.events() if event.cpu_parent is None]
    assert names([forward, backward, step]) == ["forward", "aten::backward", "Optimizer.step#SGD.step"]
    assert names(forward.cpu_children) == ["aten::matmul", "aten::sum", "aten::mul", "aten::mul"]
    assert names(backward.cpu_children)[:3] == ["MulBackward0", "MulBackward0", "SumBackward0"]
    assert forward.cpu_children[0].input_shapes == [[4, 3], [3, 2]]
    inside = sum(child.cpu_time_total for child in forward.cpu_children)
    assert forward.self_cpu_time_total + inside == pytest.approx(forward.cpu_time_total)
    assert weight.tolist() == [[-23, -23]] * 3


def test_it_tells_which_calls_took_a_kernel(monkeypatch):
    x = torch.ones(64, 64)
    with profile() as taken:
        for threshold in 1, float("inf"), 1:
            monkeypatch.setattr(kernels, "threshold", threshold)
            x.hasnan()
    assert [event.kernel_calls for event in taken.events()] == [1, 0, 1]
    assert taken.key_averages().table().splitlines()[3].split()[-2:] == ["3", "2"]


def test_hot_loops_keep_their_plans(warming_up):
    x = torch.ones(4, 7)
    with profile() as taken:
        for _ in range(200):
            torch.nn.functional.layer_norm(x, (7,))
    assert [taken.events()[i].kernel_calls for i in (0, -1)] == [0, 1]


def test_other_threads_are_left_out(on_kernels):
    x = torch.ones(64, 64)
    with profile() as taken, record_function("waiting"):
        (thread := threading.Thread(target=x.hasnan)).start()
        thread.join()
    assert [(event.name, event.kernel_launches) for event in taken.events()] == [("waiting", 0)]


def test_averages_and_tables():
    small, large = torch.ones(2), torch.ones(5)
    with torch.autograd.profiler.profile(record_shapes=True) as taken:
        small.neg(), small.abs(), large.abs(), large.abs()
    assert [(row.key, row.count) for row in taken.key_averages()] == [("aten::neg", 1), ("aten::abs", 3)]
    rows = taken.key_averages(group_by_input_shape=True)
    assert [(row.input_shapes, row.count) for row in rows] == [([[2]], 1), ([[2]], 1), ([[5]], 2)]
    table = rows.table(sort_by="count", row_limit=1)
    assert "[[5]]" in table and "[[2]]" not in table
    assert rows.table(sort_by="cuda_time_total", row_limit=-1).count("aten::") == 3
    assert rows.self_cpu_time_total == pytest.approx(taken.self_cpu_time_total)
    with pytest.raises(AttributeError, match="cannot sort by 'cpu_memory_usage'"):
        rows.table(sort_by="cpu_memory_usage")


@pytest.mark.parametrize("use_gzip", [False, True])
def test_a_schedule_writes_a_trace_for_each_cycle(tmp_path, use_gzip):
    save = tensorboard_trace_handler(tmp_path / "logs", "worker", use_gzip)
    plan = schedule(wait=1, warmup=1, active=2, repeat=2)
    with profile(schedule=plan, on_trace_ready=save, acc_events=True) as taken:
        taken.add_metadata("run", "first")
        for _ in range(12):
            torch.ones(1)
            taken.step()
    files = sorted((tmp_path / "logs").glob("worker.*.pt.trace.json" + ".gz" * use_gzip))
    first, second = [json.loads((gzip.decompress if use_gzip else bytes)(file.read_bytes())) for file in files]
    step, ones, *rest = first["traceEvents"]
    assert [each["name"] for each in (step, ones, *rest)][::2] == ["ProfilerStep#2", "ProfilerStep#3"]
    assert step["ts"] <= ones["ts"] <= ones["ts"] + ones["dur"] <= step["ts"] + step["dur"]
    assert (second["run"], second["traceEvents"][-2]["name"]) == ("first", "ProfilerStep#7")
    assert [(row.key, row.count) for row in taken.key_averages()] == [("ProfilerStep*", 4), ("aten::ones", 4)]


def test_labels_may_recurse_overlap_and_outlast_the_profile():
    @record_function("down")
    def down(n):
        return n and down(n - 1)

    with profile() as taken:
        down(1)
        first, second = record_function("first").__enter__(), record_function("second").__enter__()
        first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    outer, inner, first, second = taken.events()
    assert inner.cpu_parent is outer and inner.time_range.end <= outer.time_range.end <= first.time_range.start
    covered = second.time_range.end - first.time_range.start
    assert first.self_cpu_time_total + second.self_cpu_time_total == pytest.approx(covered)


def test_an_error_ends_the_profile_and_keeps_its_events():
    with pytest.raises(RuntimeError, match="another profile"), profile() as taken:
        with pytest.raises(RuntimeError, match="still recording"):
            taken.events()
        with pytest.raises(RuntimeError):
            torch.ones(2).view(3)
        profile().start()
    torch.ones(1)
    with torch.autograd.profiler.profile(enabled=False) as nothing, profile() as later:
        torch.zeros(1)
    assert (names(taken.events()), names(later.events())) == (["aten::ones", "aten::view"], ["aten::zeros"])
    assert nothing is None


@pytest.mark.parametrize("make", [profile, torch.autograd.profiler.profile])
@pytest.mark.parametrize("option", ["profile_memory", "with_stack", "with_flops", "with_modules"])
def test_what_is_not_recorded_raises(make, option):
    with pytest.raises(NotImplementedError, match=option):
        make(**{option: True})


def test_cuda_only_warns():
    with pytest.warns(UserWarning, match="CUDA"), profile(activities=[*ProfilerActivity]) as taken:
        torch.ones(1)
    assert names(taken.events()) == ["aten::ones"]
