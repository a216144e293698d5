"""Cases, written as in cases.py, for what op_db leaves out: lists of tensors, fused layers, and other cards."""

from collections.abc import Iterator
from itertools import product

from cases import CARDS, FLOAT, HALF, LAST, TURNED, Case, each, in_layouts, words


def foreach() -> Iterator[Case]:
    inputs = "x=300x500 y=70x90 s=1"
    # Lists that are dense and of one dtype take one kernel. Others are run tensor by tensor.
    lists = ["[x.detach(), y.detach().t()]", f"[x.detach()[::2], y.detach().to({HALF})]", f"[x.detach().to({HALF})]"]
    unary = words("abs exp log neg reciprocal rsqrt sign sqrt")
    calls = [f"{name}@(z)" for name in unary] + ["lerp@(z, z, 0.5)", "pow@(z, 2.0)", "maximum@(z, z)"]
    for name in words("add sub mul div clamp_min clamp_max"):
        calls += [f"{name}@(z, 0.5)", f"{name}@(z, z)"]
    calls += [f"{name}@(z, s.detach()[0])" for name in words("mul div")]
    calls += [f"{name}@(z, z, z, 0.5)" for name in words("addcmul addcdiv")]
    for tensors, call in product(lists, calls):
        yield Case(inputs, f"z = {tensors}; torch._foreach_{call.replace('@', '_')}; z[0]")
        yield Case(inputs, f"z = {tensors}; torch._foreach_{call.replace('@', '')}[0]")
    for tensors in lists:
        yield from each(
            inputs, *(f"z = {tensors}; torch._foreach_{call}; z[0]" for call in ["zero_(z)", "copy_(z, z)"])
        )
    for tensors, order in product([*lists, "[x.detach(), y.detach()[:0]]"], ["2", "1", "3", "float('inf')"]):
        yield Case("x=3000x5000 y=70x90", f"torch._foreach_norm({tensors}, {order})[0]")
    yield Case("x=3000x5000:float16", f"torch._foreach_norm([x.detach()], 2, {FLOAT})[0]")

    state = "z = [x.detach(), y.detach()]; n = [s.detach()[0], s.detach()[0]]"
    adam = "lr=0.1, beta1=0.9, beta2=0.99, weight_decay=0.1, eps=1e-8, amsgrad=False, maximize=False"
    sgd = "weight_decay=0.1, momentum=0.9, lr=0.1, dampening=0.0, nesterov=False, maximize=False, is_first_step=False"
    calls = [f"adam_(z, z, z, z, z[:0], n, {adam})", f"adamw_(z, z, z, z, z[:0], n, {adam})", f"sgd_(z, z, z, {sgd})"]
    calls += [call.replace("lr=0.1", "lr=n[0]") for call in calls]
    for dtype, call in product(["float32", "bfloat16"], calls):
        yield Case(f"x=300x500:{dtype} y=70x90:{dtype} s=1", f"{state}; torch._fused_{call}; z[0]")


def sorting() -> Iterator[Case]:
    """CUB's tiles and the blocks of top-k differ from card to card."""
    for card, dtype in product(CARDS, ["float32", "float16", "int64", "uint8"]):
        for shape in ["4500", "3000000", "9x50257", "200x5000"]:
            yield Case(f"x={shape}:{dtype}", "x.detach().sort()[0]", card)
        for shape in ["3000000", "9x50257", "5000x1000"]:
            yield Case(f"x={shape}:{dtype}", "x.detach().topk(50)[0]", card)
        yield Case(f"x=3000000:{dtype}", "x.detach().cumsum(0)", card)
    for card in CARDS:
        yield Case("x=3000000x400:float16", "x.detach().topk(3)[0]", card)
        for dtype in ["int32", "int64"]:
            yield Case(f"w=5000x8 i=30000000:{dtype}", "torch.embedding(w, i, -1, True)", card)
            yield Case(f"w=5000x8 i=30000000:{dtype}", "torch.embedding_renorm_(w.detach(), i, 1.0, 2.0)", card)
    for card, count in product(CARDS, [300, 4000, 20000, 3000000]):
        yield Case("x=1", f"torch.randperm({count}, device=x.device)", card)
    for dtype in ["bool", "int32", "float64"]:
        yield from (Case(f"x={shape}:{dtype}", "x.detach().sort()[0]") for shape in ["4500", "3000000", "9x50257"])
    yield from each("x=3x1000000 y=300x5000", "x.sort()[0]", "x.t().sort(0)[0]", "y.t().contiguous().sort(0)[0]")
    yield from each("x=9x50257", "x.topk(5000)[0]", "x.t().topk(9, 0)[0]", "x.topk(5000, 1, True, False)[0]")
    for shape in words(
        "20x19999 20x20000 21x10000 41x8000 81x5000 199x4999 200x3000 799x2999 800x800 4001x400 4000x799"
    ):
        yield Case(f"x={shape}", "x.topk(3)[0]")
    yield from each(
        "x=9x50257", "x.detach().multinomial(1)", "x.detach().multinomial(7)", "x.detach().multinomial(7, True)"
    )


def fused_layers() -> Iterator[Case]:
    """MultiheadAttention and TransformerEncoderLayer call these in inference."""
    for dtype, card in [("float32", "a100-80gb"), ("float16", "rtx-4090"), ("float16", "t4")]:
        for length, width in [(200, 128), (1100, 128), (200, 36)]:
            sizes = {"x": f"6x{length}x{width}", "w": f"{3 * width}x{width}", "b": 3 * width, "p": f"{width}x{width}"}
            sizes |= {"c": width}
            inputs = " ".join(f"{name}={size}:{dtype}" for name, size in sizes.items())
            inputs += f" m=6x4x{length}x{length}:bool"
            start = "; ".join(f"{name} = {name}.detach()" for name in sizes)
            masks = [("None", "None"), ("m", 2), ("m[:, 0, 0].contiguous()", 1), ("m[0, 0]", 0)]
            for (mask, kind), weights in product(masks, [False, True]):
                call = f"x, x, x, {width}, 4, w, b, p, c, {mask}, {weights}, True, {kind}"
                yield Case(inputs, f"{start}; torch._native_multi_head_attention({call})[0]", card)
            for tensors in ["x, y, y", "x, y, x * 2"]:
                call = f"{tensors}, {width}, 4, w, b, p, c, None, True, False"
                yield Case(inputs, f"{start}; y = x * 2; torch._native_multi_head_attention({call})[0]", card)
            for (mask, kind), first in product(masks[:2], [False, True]):
                call = f"x, {width}, 4, w, b, p, c, {first}, {first}, 1e-5, c, c, c, c, w, b, w.view({width}, -1), c"
                yield Case(inputs, f"{start}; torch._transformer_encoder_layer_fwd({call}, {mask}, {kind})", card)


def cudnn_attention() -> Iterator[Case]:
    call = "torch._scaled_dot_product_cudnn_attention"
    inputs = "q=3x8x256x64:bfloat16 k=3x8x1000x64:bfloat16 m=3x1x256x1000:bfloat16 p=3x500x3x8x64:bfloat16"
    packed = ", ".join(f"p[:, :, {part}].transpose(1, 2)" for part in range(3))
    calls = ["q, k, k, None, True", "q, k, k, None, True, 0.1", "q, k, k, m.detach(), True", f"{packed}, None, True"]
    calls += ["q, q, q, None, True, 0.0, True", "q, k[:, :2], k[:, :2], None, True", "q, k, k[..., :32], None, True"]
    calls += ["q, q, q, None, True", "q[:, :, :201], q, q, None, True", "k, k, k, None, True, 0.0, True"]
    calls += ["q.detach(), k.detach(), k.detach(), None, False"]
    for card, arguments, ending in product(
        ["a100-80gb", "h100-80gb", "rtx-5090"], calls, ["", ".transpose(1, 2).contiguous()", ".sum()"]
    ):
        yield Case(inputs, f"{call}({arguments})[0]{ending}", card)


def attention_choices() -> Iterator[Case]:
    """Calls at which the choice of kernel has changed between releases."""
    call = "torch.scaled_dot_product_attention"
    for card, dtype in product(["a100-80gb", "h100-80gb", "t4"], ["float32", "float16"]):
        inputs = f"q=2x8x300x64:{dtype} k=2x1x300x64:{dtype} m=300x300:bool flat=307201:{dtype}"
        shifted = "flat[1:].view(2, 8, 300, 64)"
        for arguments in ["q, k, k", "q, k, k, m", "q, k, q", f"{shifted}, q, q, m", f"q, q, {shifted}, m"]:
            yield Case(inputs, f"{call}({arguments})", card)
        for shape in ["65536x1x4x8", "1x65536x4x8"]:
            yield Case(f"q={shape}:{dtype}", f"{call}(q.detach(), q.detach(), q.detach())", card)


def long_sorts() -> Iterator[Case]:
    """CUB sorts more than 2 ** 28 items in portions."""
    for card, length, dtype in product(["a100-80gb", "h100-80gb"], [268_445_457, 600_000_000], ["int32", "int64"]):
        yield Case(f"x={length}:{dtype}", "x.sort()[0]", card)


def sparse_gradients() -> Iterator[Case]:
    rows = "torch.embedding(w, i, -1, False, True)"
    gradient = "s = torch.embedding_sparse_backward(g.detach(), i, 100000, -1, False); d = w.detach()"
    for dtype in ["float32", "float16"]:
        yield from each(
            f"w=100000x64:{dtype} i=250x30:int64 g=250x30x64:{dtype} o=250:int64",
            *(rows, f"{rows} + {rows}", f"{rows} + torch.embedding(w, i)", f"{rows}.sum()"),
            "torch.embedding_bag(w, i.flatten(), o, False, 0, True)[0]",
            *(
                f"{gradient}; {ending}"
                for ending in [
                    *("d.add_(s, alpha=-0.1)", "d + s", "s.clone().mul_(0.9).add_(s)._values()"),
                    *("s.add(s, alpha=2)._indices()", "s.clone().zero_().add_(s)._values()"),
                ]
            ),
        )


def recurrent_cells() -> Iterator[Case]:
    """PyTorch's own fused cells, which `LSTMCell` and `GRUCell` use."""
    for (cell, gates), dtype, biases in product([("lstm", 4), ("gru", 3)], ["float32", "bfloat16"], ["", ", b, b"]):
        sizes = {"x": "70x30", "h": "70x50", "t": "50x70", "w": f"{gates * 50}x30", "u": f"{gates * 50}x50"}
        inputs = " ".join(f"{name}={size}:{dtype}" for name, size in (sizes | {"b": gates * 50}).items())
        for state in ["h", "t.t()"]:
            if cell == "gru":
                yield Case(inputs, f"torch.gru_cell(x, {state}, w, u{biases})")
            for result in ["r[0]", "r[1]", "r[0] + r[1]"] if cell == "lstm" else []:
                yield Case(inputs, f"r = torch.lstm_cell(x, [{state}, {state}], w, u{biases}); {result}")


def fourier() -> Iterator[Case]:
    """Larger and more awkward transforms than op_db has. The workspaces are memcast's allowance on both sides."""
    for layout, dimensions in product(
        ["x", "x.transpose(0, 3)", "x[:, :, :, :, 1:]"], [[4], [1, 3], [0, 1], [0, 2, 3, 4]]
    ):
        for call in ["fft_rfftn", "fft_fftn", "fft_irfftn", "fft_hfftn"]:
            yield Case("x=3x4x6x11x16", f"torch.{call}({layout}, None, {dimensions}).abs()")
    spectrum = "torch.stft(x, 400, 160, 400, w.detach(), False, True, True)"
    yield from each("x=8x16000 w=400", f"{spectrum}.abs()", "torch.fft_ifft(torch.fft_fft(x)).abs()")
    yield from each("x=8x64x128:float16", "torch.view_as_real(torch.fft_rfft2(x.detach()))")


def rare_kernels() -> Iterator[Case]:
    """op_db has no samples of these, or none that are large enough to take each path."""
    yield from each(
        "x=300x500 i=40:int64",
        *("torch.poisson(x.detach().t())", "torch._standard_gamma(x.t())", "torch.binomial(x.detach(), x.detach())"),
        *("torch.rrelu_(x.t() * 2, 0.1, 0.3, True)", "x[0].detach().multinomial(7, True)", "torch.isin(i, 3)"),
        "torch.kaiser_window(400, device=x.device)",
    )
    for (length, classes), zeroes in product([(50, 20), (400, 90)], [False, True]):
        call = f"torch.ctc_loss(x, t, [{length}, {length}, 40], [30, 9, 12], 0, 2, {zeroes})"
        yield Case(f"x={length}x3x{classes} t=3x30:int64", call)
    yield from in_layouts(
        "x=4x16x30x50",
        ["x", LAST, TURNED],
        *(f"torch._upsample_{name}2d_aa(@, [20, 70], False, None)" for name in ["bilinear", "bicubic"]),
    )


GAP_FAMILIES = [
    rare_kernels,
    foreach,
    sorting,
    fused_layers,
    cudnn_attention,
    attention_choices,
    long_sorts,
    sparse_gradients,
    recurrent_cells,
    fourier,
]
