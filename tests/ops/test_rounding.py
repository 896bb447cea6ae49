import rushlight as rl


def test_fake_quantization_passes_the_gradient_of_what_it_does_not_clamp():
    x = rl.tensor([-1, 0.3, 1.6, rl.inf], requires_grad=True)
    y = rl.fake_quantize_per_tensor_affine(x, 0.5, 0, 0, 3)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 0.5, 1.5, 1.5], [0, 1, 1, 0])
