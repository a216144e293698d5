"""The operator calls that are recorded on the null GPU and replayed on the phantom device.

A case is a TorchScript expression, after any statements that end in `; `, and its inputs, written
`name=SHAPE[:dtype]`. Floating-point inputs require gradients. Sizes are large and uneven, since small ones hide
scratch buffers.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple


class Case(NamedTuple):
    inputs: str
    expression: str
    card: str = "a100-80gb"


CARDS = ["a100-80gb", "h100-80gb", "rtx-4090", "t4", "v100-16gb", "a10g", "b200", "rtx-5090"]
HALF, FLOAT, LONG = 5, 6, 4  # TorchScript numbers its dtypes and memory formats.
LAST = "x.contiguous(memory_format=2)"
LAST_3D = "x.contiguous(memory_format=3)"
TURNED = "x.transpose(-1, -2)"
GRADIENT_LAYOUTS = ["", ".transpose(0, -1).contiguous()", ".unsqueeze(0).movedim(2, -1).contiguous()", ".sum()"]


def each(inputs: str, *expressions: str) -> Iterator[Case]:
    return (Case(inputs, expression) for expression in expressions)


def in_layouts(inputs: str, layouts: list[str], *expressions: str) -> Iterator[Case]:
    """Each expression with `@` in each layout, and with its gradient arriving in each."""
    for expression, layout, ending in product(expressions, layouts, GRADIENT_LAYOUTS):
        yield Case(inputs, expression.replace("@", layout) + ending)


def words(text: str) -> list[str]:
    return text.split()


def pointwise() -> Iterator[Case]:
    unary = words("""abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc erfinv exp exp2 expm1 floor frac gelu
        hardshrink hardsigmoid hardswish hardtanh isnan isinf isfinite leaky_relu lgamma log log10 log1p log2
        log_sigmoid logical_not logit mish nan_to_num neg reciprocal relu relu6 round rsqrt selu celu elu sigmoid sign
        sgn silu sin sinh softplus softshrink sqrt square tan tanh trunc glu""")
    yield from each("x=300x500", *(f"torch.{name}({TURNED})" for name in unary))
    in_place = words("relu_ hardswish_ hardtanh_ hardsigmoid_ silu_ leaky_relu_ elu_ sigmoid_ zero_")
    yield from each("x=300x500:float16", *(f"torch.{name}(x * 2)" for name in in_place))
    binary = words("""add sub rsub mul div pow maximum minimum atan2 remainder fmod eq ne lt le gt ge logical_and
        logical_or logical_xor logaddexp xlogy""")
    yield from each("x=300x500 y=300:float16", *(f"torch.{name}({TURNED}, y)" for name in binary))
    with_number = words("add rsub mul div pow eq ne lt le gt ge clamp_min clamp_max remainder")
    yield from each("x=300x500", *(f"torch.{name}({TURNED}, 3.5)" for name in with_number))
    yield from each(
        "x=300x500 y=500 m=300x500:bool i=300x500:int64",
        *("torch.pow(2.0, x)", "x.clamp(0.0, 1.0)", "x.clamp(y, y)", "x.clamp_min(y)", "x.clamp_max(y)"),
        *("torch.threshold(x, 0.5, 0.0)", "torch.addcmul(x, x, y)", "torch.addcdiv(x, x, y)"),
        *("torch.lerp(x, y, 0.5)", "torch.lerp(x, y, y)", "torch.prelu(x, y)", "x + i", "i / 3"),
        *("torch.div(i, 3, rounding_mode='floor')", "torch.floor_divide(i, 3)", "~m", "m & m", "m | m", "m ^ m"),
        *("torch.where(m, x, y)", "torch.where(m, x, 0.0)", f"torch.where(m, x, y.to({HALF}))"),
        *("x.masked_fill(m, 0.0)", "x.t().masked_fill(m[:, 0], y.detach()[0])", "(x * 2).fill_(y[0])"),
        *("x.tril()", "x.t().triu(1)", "(x * 2).tril_()", "m.triu(1)"),
    )


def making_and_copying() -> Iterator[Case]:
    yield from each(
        "x=300x500 y=300x70",
        *("torch.arange(1000, device=x.device)", "torch.arange(0.0, 10.0, 0.3, device=x.device)"),
        *("torch.linspace(0, 1, 777, device=x.device)", "torch.eye(300, device=x.device)"),
        *(
            "torch.randn_like(x)",
            "torch.rand_like(x)",
            "torch.randint_like(x.detach(), 9)",
            "torch.full_like(x.t(), 2)",
        ),
        *("torch.empty_like(x).bernoulli_(0.5)", "torch.bernoulli(x.detach().t())"),
        *("torch.empty_like(x).exponential_()", "torch.tensor([1.0, 2.0], device=x.device)"),
        *(f"x.t().to({HALF})", "x.t().contiguous()", "x.t().reshape(-1)", "x[::2].clone()", "x.repeat(2, 3)"),
        "x + torch.ones(500, 300).t().to(x.device)",
        *(
            "x.detach().t().cpu()",
            f"x.detach()[::2].to(torch.ones(1).device, {HALF})",
            f"x.detach().to(torch.ones(1).device, {HALF}, True)",
        ),
        "torch.empty_like(x)[:, :9].copy_(torch.ones(300, 9))",
        f"torch.empty_like(x).copy_(torch.ones(300, 500, dtype={HALF}))",
        *("torch.cat([x, y], 1)", "torch.cat([x.t(), y.t()])", f"torch.cat([x, y.to({HALF})], 1)"),
        *("torch.stack([x, x], 2)", "x.split(100)[1]", "x.unbind(0)[3]", "x.unfold(1, 8, 4)", "x.diagonal()"),
        *("x.flip(0)", "x.t().flip(0, 1)", "x.roll(3, 0)", "x.t().roll([3, 4], [0, 1])", "x.t().roll(3)"),
        *("x.repeat_interleave(3, 1)", "x.as_strided([100, 100], [3, 1])", "x.new_empty(10).resize_(5000)"),
        "torch.view_as_real(torch.view_as_complex(x.view(300, 250, 2)) * 2)",
    )
    yield from in_layouts(
        "x=4x16x30x50",
        ["x", LAST, TURNED],
        *("torch.cat([@, @], 1)", "torch.pixel_shuffle(@, 2)", "torch.channel_shuffle(@, 4)"),
        *(f"torch.pad(@, [1, 2, 3, 4], '{mode}')" for mode in words("constant reflect replicate circular")),
        "torch.im2col(@, [3, 3], [1, 1], [1, 1], [2, 2])",
    )
    for mode in ("reflect", "replicate"):
        yield from in_layouts("x=4x30x50", ["x", TURNED], f"torch.pad(@, [1, 2], '{mode}')")
        yield from in_layouts("x=2x4x9x30x50", ["x", LAST_3D], f"torch.pad(@, [1, 2, 3, 4, 1, 1], '{mode}')")


def indexing() -> Iterator[Case]:
    for count, dtype in product(["8x128", "16x1000", "300x1000"], ["float32", "bfloat16"]):
        yield Case(f"w=5000x96:{dtype} i={count}:int64", "torch.embedding(w, i)")
    for card in CARDS:
        yield Case("w=50257x64 i=8x1024:int64", "torch.embedding(w, i.t(), 0).transpose(0, 1).contiguous()", card)
        yield Case("w=2x64 i=70x1024:int32", "torch.embedding(w, i)", card)
    yield from each("w=500x96 i=1x128:int64", "torch.embedding(w, i.expand(8, 128))", "torch.embedding(w, i[0, 0])")
    yield from each(
        "x=300x500 i=200:int64 j=300x40:int64",
        *("x.index_select(0, i)", "x.t().index_select(1, i[::2])", "x.gather(1, j)", "x.t().gather(0, j.t())"),
        *(
            "x.scatter(1, j, x[:, :40])",
            "x.scatter(1, j, 1.0)",
            "x.scatter_add(1, j, x[:, :40])",
            "x.index_add(0, i, x[:200])",
        ),
        *("x.index_fill(0, i, 1.0)", "x.index_copy(0, i, x[:200])", "torch.one_hot(i, 30)"),
        *("x.detach()[i]", "x.detach()[:, j]", "x.detach()[i[:40], j]", "x.detach().t()[i, i]"),
        "x.detach().index_put([i], x.detach()[:200])",
        *("x[i]", "x[:, j]", "x[i, i]", "x.t()[i]", "x.view(30, 10, 500)[i, :, i]", "x.index_put([i], x[0, 0], True)"),
    )


def reductions() -> Iterator[Case]:
    shapes = ["4096x4096", "100000x36", "7x1000001", "1024x513"]
    for shape, card in product(shapes, CARDS):
        yield from (Case(f"x={shape}", call, card) for call in ["x.sum(0)", "x.sum(1)", "x.mean()"])
    calls = words("""sum(0) sum() mean(0) mean(1) amax(0) amin(1) max() min() max(0)[0] min(1)[0] argmax(0) argmin()
        var(0) std() var(1) norm(2) logsumexp(0) any(0) all() nansum(0)""")
    for shape, dtype in product(["9000x1000", "12x700000"], ["float32", "float16"]):
        yield from each(f"x={shape}:{dtype}", *(f"x.{call}" for call in calls))
        yield from each(f"x={shape}:{dtype}", "torch.linalg_vector_norm(x, 2, [0])", "torch.var_mean(x, 0)[0]")
    yield from each(
        "x=32x64x56x56:bfloat16 m=9000x1000:bool",
        *("x.sum([0, 2, 3])", f"{LAST}.sum([0, 2, 3])", "x.mean([2, 3])", "x[:, 1:].sum([0, 1])"),
        *(f"x.sum(dtype={FLOAT})", "x.flatten()[1:].sum()", "x.detach().prod(0)", "x.detach().prod()"),
        *("m.sum()", "m.sum(0)", "m.any()", "m.all(1)", "m.any([0, 1])", "m.all([0, 1])"),
    )
    yield from each("x=70000x40000:float16", "x.detach().sum(0)", "x.detach().sum()")
    yield from in_layouts("x=300x5000", ["x", TURNED], "@.cumsum(0)", "@.cumsum(1)")
    yield from each("x=1000000 m=8x512:bool", "x.cumsum(0)", "m.cumsum(1)", "m.flatten().cumsum(0)")
    for name, shape in product(["softmax", "log_softmax"], ["300x500", "9x50257"]):
        yield from in_layouts(f"x={shape}", ["x", TURNED], f"@.{name}(0)", f"@.{name}(1)")
        yield Case(f"x={shape}:float16", f"x.{name}(1, {FLOAT})")


def matrix_products() -> Iterator[Case]:
    for dtype, card in [("float32", "a100-80gb"), ("bfloat16", "h100-80gb"), ("float16", "t4")]:
        inputs = f"x=6x200x304:{dtype} w=96x304:{dtype} b=96:{dtype}"
        for x in ["x", "x[0]", "x[:, 0]", "x.transpose(0, 1)", "x[0, 0]", "x[0, :1]", "x[0, :1].expand(9, 304)"]:
            yield Case(inputs, f"torch.linear({x}, w, b)", card)
        yield Case(inputs, "torch.linear(x, w).sum()", card)
    yield from each(
        "x=200x300 y=300x400 b=400 c=200x400",
        *("x @ y", "x[:, ::2] @ y[::2, ::2]", "x[::2] @ y", "y.t() @ x.t()", "x @ y[:, 0]", "x[0] @ y[:, 0]"),
        *("x[:, ::2] @ y[::2, 0]", "torch.addmm(c, x, y)", "torch.addmm(b, x, y, beta=0.5)", "torch.addmm(b, x, y)"),
        *("torch.addmm(b[None], x, y)", "torch.addmm(b[::2], x, y[:, :200])", "torch.addmm(b[:1], x, y[:, :1])"),
        *("torch.addmm(b, x[:, :1], y[:1])", "torch.addmm(b, x[:, ::2], y[::2])", "torch.outer(b, b)"),
        *("x[:0] @ y", "x[:, :0] @ y[:0]", "torch.addmv(x[:, 0], x, y[:, 0])", "torch.addmm(b, x, y).sum()"),
        *("x @ x", f"x @ y.to({HALF})", f"x.to({LONG}) @ y.to({LONG})", f"torch.addmm(b.to({HALF}), x, y)"),
    )
    yield from each(
        "x=6x200x300 y=6x300x40 c=6x200x40",
        *("x @ y", "(x @ y).sum()", "y.mT @ x.mT", "x[:, :, ::2] @ y[:, ::2]", "x[:, :1] @ y", "x @ y[:1]"),
        *("torch.bmm(x.permute(1, 2, 0), c.transpose(0, 1))", "torch.baddbmm(c, x, y)", "x[:1] @ y[:1]"),
        *("torch.einsum('bij,bik->jk', [x, c])", "torch.bmm(x, x)", f"torch.bmm(x, y.to({HALF}))"),
    )


def convolutions() -> Iterator[Case]:
    for dtype in ["float32", "float16"]:
        yield from in_layouts(
            f"x=4x32x30x50:{dtype} w=32x32x3x3:{dtype} d=32x1x5x5:{dtype} b=32:{dtype}",
            ["x", LAST, TURNED],
            *("torch.conv2d(@, w, b, 2, 1)", "torch.conv2d(@, w[:, :8], None, 1, 2, 2, 4)"),
            *("torch.conv2d(@, d, b, 1, 2, 1, 32)", "torch.conv_transpose2d(@, w, b, 2, 1, 1)"),
        )
    yield from each(
        "x=4x32x30x50 w=32x32x3x3",
        *("torch.conv2d(x.detach(), w)", "torch.conv2d(x, w.detach())", "torch.conv2d(x[0], w)"),
        *("torch.conv2d(x, w.contiguous(memory_format=2))", "torch.conv2d(x[:0], w)"),
        *("torch.conv2d(x[:, :3], w)", f"torch.conv2d(x, w.to({HALF}))", "torch.conv2d(x[:, :, :2], w)"),
    )
    yield from in_layouts(
        "x=4x32x32 w=32x32x3 b=32",
        ["x", TURNED],
        *("torch.conv1d(@, w, b)", "torch.conv1d(@, w[:, :1], b, 1, 1, 1, 32)", "torch.conv_transpose1d(@, w, b, 2)"),
    )
    yield from in_layouts(
        "x=2x16x9x20x30 w=16x16x3x3x3 b=16",
        ["x", LAST_3D],
        *("torch.conv3d(@, w, b)", "torch.conv3d(@, w[:, :1], b, 1, 1, 1, 16)", "torch.conv_transpose3d(@, w, b, 2)"),
    )


def pooling_and_upsampling() -> Iterator[Case]:
    yield from in_layouts(
        "x=4x16x30x50",
        ["x", LAST, TURNED],
        *("torch.max_pool2d(@, 3, 2, 1)", "torch.avg_pool2d(@, 2)", "torch.adaptive_max_pool2d(@, 7)[0]"),
        *(
            "torch.max_pool2d(@[0], 2)",
            "torch.adaptive_avg_pool2d(@[0], 7)",
            "torch.adaptive_avg_pool2d(@, 7)",
            "torch.adaptive_avg_pool2d(@, 1)",
        ),
        *(f"torch.{name}(@, [45, 70], None)" for name in ["upsample_nearest2d", "_upsample_nearest_exact2d"]),
        *(f"torch.upsample_{name}2d(@, [45, 70], False, None)" for name in ["bilinear", "bicubic"]),
        "torch.upsample_bilinear2d(@[:, :3], [45, 70], False, None)",
        "torch.upsample_nearest2d(@[:, :3], [45, 70], None)",
    )
    yield from in_layouts(
        "x=4x30x50",
        ["x", TURNED],
        *("torch.max_pool1d(@, 2)", "torch.avg_pool1d(@, 2)", "torch.adaptive_avg_pool1d(@, 7)"),
        *("torch.upsample_nearest1d(@, [70], None)", "torch.upsample_linear1d(@, [70], False, None)"),
    )
    yield from in_layouts(
        "x=2x8x9x20x30",
        ["x", LAST_3D, TURNED],
        *("torch.max_pool3d(@, 2)", "torch.avg_pool3d(@, 2)", "torch.adaptive_avg_pool3d(@, 3)"),
        "torch.upsample_nearest3d(@, [12, 30, 40], None)",
        "torch.upsample_trilinear3d(@, [12, 30, 40], False, None)",
    )


def normalization() -> Iterator[Case]:
    for dtype in ["float32", "float16", "bfloat16"]:
        batch_norm = "torch.batch_norm(@, w, b, m.detach(), m.detach(), {}, 0.1, 1e-5, True)"
        yield from in_layouts(
            f"x=8x32x30x50:{dtype} w=32 b=32 m=32",
            ["x", LAST, TURNED],
            *(batch_norm.format(training) for training in (True, False)),
        )
        yield from in_layouts(
            f"x=8x32x30x50:{dtype} w=32:{dtype} b=32:{dtype} m=32:{dtype}",
            ["x", LAST],
            *(batch_norm.format(training) for training in (True, False)),
            *("torch.group_norm(@, 4, w, b)", "torch.group_norm(@, 4)"),
            "torch.instance_norm(@, w, b, None, None, True, 0.1, 1e-5, True)",
            "torch.instance_norm(@, None, None, None, None, True, 0.1, 1e-5, True)",
        )
        yield from in_layouts(
            f"x=6x300x300:{dtype} w=300:{dtype} b=300:{dtype}",
            ["x", TURNED],
            *("torch.layer_norm(@, [300], w, b)", "torch.layer_norm(@, [300])", "torch.rms_norm(@, [300], w)"),
        )
        yield from each(
            f"x=5000x96:{dtype} w=96:{dtype} b=96:{dtype} m=96:{dtype}", batch_norm.format(True).replace("@", "x")
        )
    for shape, card in product(["100352x96", "300000x40", "70000x3000"], ["a100-80gb", "t4"]):
        width = shape.split("x")[1]
        yield Case(f"x={shape} w={width} b={width}", f"torch.layer_norm(x, [{width}], w, b)", card)
        yield Case(f"x={shape} w={width}", f"torch.rms_norm(x, [{width}], w)", card)
    yield from each(
        "x=5000x96 w=96 b=96",
        *("torch.group_norm(x, 4, w, b)", "torch.layer_norm(x, [95], w, b)", "torch.layer_norm(x.detach(), [96], w)"),
        *(
            f"torch.layer_norm(x.to({HALF}), [96], w, b)",
            "torch.batch_norm(x, None, None, None, None, True, 0.1, 1e-5, True)",
        ),
        *("torch.batch_norm(x, w[:9], b, None, None, True, 0.1, 1e-5, True)", "torch._weight_norm(x, x[:, :1], 0)"),
    )


def dropout_and_losses() -> Iterator[Case]:
    yield from in_layouts(
        "x=4x16x30x50:float16",
        ["x", LAST, "x[:, ::2]"],
        *("torch.dropout(@, 0.1, True)", "torch.dropout_(@ * 2, 0.1, True)", "torch.feature_dropout(@, 0.1, True)"),
    )
    yield from each("x=300x500", "torch.alpha_dropout(x, 0.1, True)", "torch.native_dropout(x, 0.1, False)[0]")
    for reduction in (0, 1, 2):
        for x, ending in product(["x", TURNED], ["", ".sum()"]):
            yield from each(
                "x=400x400 t=400:int64 w=400",
                f"torch.cross_entropy_loss({x}, t, None, {reduction}){ending}",
                f"torch.nll_loss({x}, t[:1].expand(400), w.detach()[:1].expand(400), {reduction}){ending}",
            )
            yield Case(
                "x=4x21x50x50 t=4x50x50:int64", f"torch.cross_entropy_loss({x}, t.mT, None, {reduction}){ending}"
            )
        losses = words("mse_loss l1_loss smooth_l1_loss huber_loss kl_div")
        yield from each(
            "x=3000x3000 y=3000x3000",
            *(f"torch.{name}(x, y.detach().t(), {reduction})" for name in losses),
            f"torch.binary_cross_entropy(x, y.detach(), None, {reduction})",
            f"torch.binary_cross_entropy_with_logits(x, y.detach(), None, None, {reduction})",
        )
    yield from each(
        "x=400x900 t=400:int64",
        *("torch.cross_entropy_loss(x, t, None, 1, -100, 0.1)", "torch.cosine_similarity(x, x)"),
        *("torch.cross_entropy_loss(x, t[:9])", "torch.cross_entropy_loss(x, t.to(3))"),
    )


def attention() -> Iterator[Case]:
    call = "torch.scaled_dot_product_attention"
    for card, dtype in product(CARDS, ["float32", "float16"]):
        for width in [20, 64, 80, 128, 160, 200, 320]:
            inputs = " ".join(f"{name}=2x4x300x{width}:{dtype}" for name in "qkv")
            yield Case(inputs, f"{call}(q, k, v, None, 0.0, True)", card)
            yield Case(f"{inputs} m=2x1x300x300:bool", f"{call}(q, k, v, m, 0.1)", card)
            yield Case(f"{inputs} m=300x300:bool", f"{call}(q, k, v, m)", card)
        inputs = f"q=3x8x256x64:{dtype} k=3x8x4000x64:{dtype} m=3x8x256x4000:{dtype} p=3x500x3x8x64:{dtype}"
        packed = ", ".join(f"p[:, :, {part}].transpose(1, 2)" for part in range(3))
        for arguments in [
            *("q, k, k", "q, k, k, None, 0.1", "q, k, k, m", "q, k, k, None, 0.0, True", "q[:, :, :1], k, k"),
            *("q, k[:, :2], k[:, :2], enable_gqa=True", "q[:, :, :1], k[:, :2], k[:, :2], enable_gqa=True"),
            *("q[0], k[0], k[0]", "q, k, k[..., :32]", "q.detach(), k.detach(), k.detach()", packed),
        ]:
            yield Case(inputs, f"{call}({arguments})", card)
        yield Case(inputs, f"{call}({packed}).transpose(1, 2).contiguous().sum()", card)
    for card in CARDS:
        yield Case("q=32x12x128x64:bfloat16", f"{call}(q, q, q)", card)
        yield Case("q=32x12x100x160:float16 m=100x100:bool", f"{call}(q, q, q, m)", card)
    yield from each("q=2x4x300x64", f"{call}(q, q[..., :32], q)", f"{call}(q, q, q[:, :, :9])")


FAMILIES = [
    pointwise,
    making_and_copying,
    indexing,
    reductions,
    matrix_products,
    convolutions,
    pooling_and_upsampling,
    normalization,
    dropout_and_losses,
    attention,
]
