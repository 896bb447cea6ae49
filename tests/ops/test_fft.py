import numpy as np
import pytest

import rushlight as torch


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("norm", ["backward", "forward"])
def test_large_float32_transforms(name, norm):
    x = np.random.default_rng(0).normal(size=(8, 1001))
    found, expected = getattr(torch.fft, name)(torch.tensor(x).float(), norm=norm), getattr(np.fft, name)(x, norm=norm)
    assert found.real.dtype is torch.float32
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("pad_mode", ["reflect", "constant", "replicate", "circular"])
def test_istft_undoes_stft(pad_mode):
    x, options = torch.arange(122.0).sin().view(2, 61), {"win_length": 12, "window": torch.hann_window(12)}
    spectra = x.stft(16, pad_mode=pad_mode, return_complex=True, **options)
    np.testing.assert_allclose(spectra.istft(16, length=61, **options), x, atol=1e-5)


def test_istft_refuses_windows_that_lose_samples():
    with pytest.raises(RuntimeError, match="overlap to zero"):
        torch.istft(torch.ones(5, 3, dtype=torch.complex64), 8, 8, window=torch.hann_window(8))


@pytest.mark.parametrize("size", [41, 64])
def test_a_large_batch_keeps_exact_sums(size):
    assert torch.fft.rfft(torch.ones(200, size))[:, 0].eq(size).all()
