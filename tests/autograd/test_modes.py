import threading

import pytest

import rushlight as torch


def records():
    return (torch.ones(1, requires_grad=True) * 2).requires_grad


@pytest.mark.parametrize("off", [torch.no_grad, torch.inference_mode, lambda: torch.set_grad_enabled(False)])
def test_as_context_and_decorator(off):
    with pytest.raises(KeyError), off():
        assert not records() and not torch.is_grad_enabled()
        raise KeyError
    assert records()
    decorated = off()(records)
    assert records() and not decorated() and records()


def test_decorators_without_parentheses():
    assert not torch.no_grad(records)() and not torch.inference_mode(records)()
    assert torch.no_grad(torch.enable_grad(records))()


def test_inference_mode_outranks_enable_grad():
    with torch.inference_mode(), torch.enable_grad():
        assert not records() and torch.is_inference_mode_enabled()
        with torch.inference_mode(False):
            assert records()


def test_set_grad_enabled_as_a_call():
    torch.set_grad_enabled(False)
    off = records()
    torch.set_grad_enabled(True)
    assert not off and records()


def test_a_generator_keeps_its_mode_to_itself():
    @torch.no_grad()
    def generate():
        try:
            sent = yield records()
            yield sent
        except KeyError:
            yield records()

    generator = generate()
    assert (next(generator), records(), generator.send(5), generator.throw(KeyError())) == (False, True, 5, False)
    generator.close()
    assert records()


def test_each_thread_has_its_own_mode():
    seen = []
    with torch.no_grad():
        thread = threading.Thread(target=lambda: seen.append(records()))
        thread.start()
        thread.join()
    assert seen == [True]
