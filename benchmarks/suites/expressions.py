"""The operators that `sweep` times, by family. `sweep.operands` says what the names stand for."""

UNARY = """
    abs acos asin asinh atan atanh ceil cos cosh deg2rad digamma erf erfc erfinv exp exp2 expm1 floor frac isfinite
    isinf lgamma log log10 log1p log2 logical_not logit nan_to_num neg reciprocal round rsqrt sigmoid sign sin sinc sinh
    sqrt square tan tanh trunc bitwise_not
"""
BINARY = """
    add atan2 bitwise_and copysign div eq floor_divide fmod hypot logaddexp logical_and lt maximum mul pow remainder
    xlogy isclose
"""
ACTIVATIONS = """
    celu elu gelu hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 selu silu softplus softsign
"""
REDUCTIONS = "amax argmax count_nonzero logsumexp max mean median nansum norm prod std sum var"
FACTORIZATIONS = "cholesky inv lu_factor eigvalsh svdvals slogdet"

FAMILIES = {
    "pointwise": [
        *(f"torch.{name}(x)" for name in UNARY.split()),
        *(f"torch.{name}(x, y)" for name in BINARY.split()),
        *(f"F.{name}(w)" for name in ACTIVATIONS.split()),
        "x * 3", "x + y[0, 0]", "x / y[..., :1]", "x ** 2.5", "w.clamp(0, 1)", "torch.where(m, x, y)",
        "x.masked_fill(m, 0)", "torch.lerp(x, y, 0.3)", "torch.addcmul(x, y, w)", "x.to(torch.float16)",
        "x.to(torch.int32)", "F.glu(torch.cat([w, x], 1), 1)",
    ],
    "reduction": [
        *(f"x.{name}(dim={dim})" for name in REDUCTIONS.split() for dim in (1, -1)),
        "x.sum()", "x.max()", "x.std()", "x.mean((0, 2))", "(x > y).any(-1)", "x.cumsum(-1)", "x.cumsum(1)",
        "x.cumprod(-1)", "x.cummax(-1)", "x.logcumsumexp(-1)", "w.softmax(-1)", "w.softmax(1)", "w.log_softmax(-1)",
        "F.normalize(w, dim=-1)", "x.sort(dim=-1, stable=True)", "x.topk(10)", "x.flatten().sort(stable=True)",
        "torch.unique(i)", "torch.histc(x, 50)", "x.quantile(0.3, -1)",
        "torch.searchsorted(torch.arange(999).to(x.dtype) / 9, x)", "F.cosine_similarity(x, y, -1)",
    ],
    "movement": [
        "x.clone()", "x.permute(2, 0, 1).contiguous()", "x.flip(-1)", "x.flip(1)", "x.roll(3, -1)",
        "torch.cat([x, y], -1)", "torch.stack([x, y], -1)", "x.repeat(1, 2, 1)", "x.repeat_interleave(2, -1)",
        "F.pad(x, (2, 2, 1, 1))", "F.pad(x, (2, 2, 1, 1), 'reflect')", "x.gather(-1, i)", "x.scatter_add(-1, i, y)",
        "x.index_select(-1, i[0, 0])", "x.index_select(1, i[0, 0] % b)", "x.index_add(1, i[0, :, 0] % b, y)", "x[m]",
        "x[:, i[0, 0] % b]", "x[..., ::2].clone()", "x.scatter_reduce(-1, i, y, 'amax')", "F.one_hot(i[0, :4], c)",
        "F.embedding(i[0, :9] % b, x[0])", "torch.zeros_like(x)",
    ],
    "layers": [
        "F.layer_norm(w, (c,))", "F.rms_norm(w, (c,))", "F.group_norm(image, 8)", "F.instance_norm(image)",
        "F.batch_norm(image, None, None, training=True)", "F.batch_norm(w.flatten(0, 1), None, None, training=True)",
        "F.linear(w, square[:, :c])", "F.linear(w[0, :1], wide)", "F.linear(w[0, :24], wide)", "w @ w.mT",
        "F.conv2d(image, filters, padding=1)", "F.conv2d(image, filters[..., :1, :1])",
        "F.conv2d(image, filters, stride=2)", "F.conv2d(image, filters[:, :1], padding=1, groups=32)",
        "F.conv_transpose2d(image, filters, stride=2)", "F.conv1d(image.flatten(2), filters[..., 0])",
        "F.max_pool2d(image, 3, 2, 1)", "F.avg_pool2d(image, 2)", "F.adaptive_avg_pool2d(image, 7)",
        "F.interpolate(image, scale_factor=2)", "F.pixel_shuffle(image, 2)",
        "F.interpolate(image, scale_factor=2, mode='bilinear')", "F.unfold(image, 3)",
        "F.interpolate(image, (31, 33), mode='bicubic', antialias=True)",
        "F.grid_sample(image, image[:, :2].movedim(1, -1) / 3, align_corners=False)",
        "F.scaled_dot_product_attention(heads, heads, heads)",
        "F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)",
        "F.cross_entropy(w.flatten(0, 1), i[..., 0].flatten())", "F.mse_loss(x, y)",
        "F.binary_cross_entropy_with_logits(w, x)",
    ],
    "linalg": [
        *(f"torch.linalg.{name}(square)" for name in FACTORIZATIONS.split()),
        "torch.linalg.solve(square, square[:, :9] + 1)",
        "torch.linalg.solve_triangular(square, square + 1, upper=True)", "torch.linalg.qr(square)[1].abs()",
        "torch.linalg.matrix_exp(square / c)", "torch.linalg.inv(smalls)", "torch.linalg.cholesky(smalls)",
        "torch.linalg.det(smalls)", "smalls @ smalls", "torch.cdist(x[0], y[0])", "torch.cdist(x[0], y[0], p=1)",
        "torch.einsum('abc,adc->bd', w, x)", "torch.fft.rfft(w).abs()", "torch.fft.fft2(image).abs()",
    ],
    "calls": [
        "2.0 * x", "1 - x", "x > 0.5", "~m", "torch.ones(3, 4)", "torch.arange(9)", "torch.full((3,), 2.0)",
        "torch.tensor([1.0, 2.0])", "torch.ones_like(x)", "x.new_zeros(5)", "x.view(-1, c)", "x.reshape(a, -1)",
        "x.transpose(1, 2)", "x.unsqueeze(0)", "x[0]", "x[:, -1]", "x[..., None]", "x[..., :3]",
        "x[0, 0].expand(4, -1)", "x.chunk(2, -1)", "x.split(3, -1)", "x.unbind(0)", "x.flatten(1)", "x.contiguous()",
        "x.to(x.dtype)", "x.float()", "x.detach()", "y.copy_(y * 1)", "x.clone().add_(y)", "F.dropout(x, 0.1, False)",
        "x.triu(1)", "m.nonzero()", "x.isnan()", "i[0, 0].bincount()", "x[:1].squeeze((0, 1))",
    ],
}  # fmt: skip
