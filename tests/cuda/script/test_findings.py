"""Each cause of a peak is named, with its size and the user's line. The body of a script starts at line 13."""

import pytest

MIB = 1 << 20
WIDE = """
    model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(8))).cuda()
"""
WIDE_WEIGHTS = 8 * 16 * MIB


@pytest.fixture
def findings(ask, script):
    def of(body, *options):
        return {each["cause"]: each for each in ask("estimate", *options, *script(body))["findings"]}

    return of


def said(finding):
    return finding["bytes"], finding["source"], finding["kept_by"]


@pytest.mark.parametrize("name", ["cnn_classifier", "gpt_checkpoint", "wgan_gp", "reinforcement"])
def test_a_healthy_job_gets_no_finding(ask, example, name):
    assert ask("estimate", *example(name))["findings"] == []


def test_a_checkpoint_that_is_still_referenced_is_named_and_advise_does_not_blame_the_batch(ask, memcast, script):
    job = script(
        WIDE
        + """\
    torch.save(model.state_dict(), "last.pt")
    checkpoint = torch.load("last.pt")
    model.load_state_dict(checkpoint)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        step(torch.randn(8, 2048))
    """
    )
    profile = ask("estimate", *job)
    assert [(each["cause"], *said(each)) for each in profile["findings"]] == [
        ("loaded", WIDE_WEIGHTS, "train.py:15", "checkpoint")
    ]
    loaded = [each for each in profile["peak_tensors"] if each["category"] == "loaded"]
    assert {(each["dtype"], *each["shape"]) for each in loaded} == {("float32", 2048, 2048)}
    advice = memcast("advise", *job).stdout
    assert "map_location" in advice
    assert "smaller batch" not in advice.partition("map_location")[0]


def test_a_checkpoint_that_is_deleted_is_no_finding(findings):
    body = """\
    torch.save(model.state_dict(), "last.pt")
    model.load_state_dict(torch.load("last.pt"))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(3):
        step(torch.randn(8, 2048))
    """
    assert findings(WIDE + body) == {}


def test_garbage_is_named_with_the_attribute_that_keeps_it(findings):
    found = findings("""
        import gc
        gc.disable()
        class Record:
            def __init__(self):
                self.itself = self
                self.features = torch.empty(8 << 20, device="cuda")
        for _ in range(6):
            Record()
            step(torch.randn(8, 256))
        """)
    assert said(found["garbage"]) == (6 * 32 * MIB, "train.py:18", "Record.features")


def test_the_hooks_make_no_garbage_of_their_own(ask, script, bare, peaks):
    job = script("""
        import gc
        gc.disable()
        def score():
            scratch = torch.empty(16 << 20, device="cuda")
            return step(torch.randn(8, 256)).item(), scratch[:4].cpu().numpy().argmax()
        for _ in range(4):
            print(score())
        """)
    profile = ask("estimate", *job)
    assert peaks(profile) == bare(*job)
    assert profile["findings"] == []


def test_looking_for_keepers_runs_none_of_the_jobs_code(findings):
    assert not findings("""
        class Lazy:
            @property
            def __dict__(self):
                raise SystemExit(1)
        proxy, kept = Lazy(), torch.empty(2 << 20, device="cuda")
        for _ in range(3):
            step(torch.randn(8, 256))
        """)


def test_a_batch_that_is_far_larger_than_the_others_is_named(ask, example):
    (finding,) = ask("estimate", *example("variable_lengths"))["findings"]
    assert finding["cause"] == "unusual_batch"
    assert "16x700" in finding["text"]


def test_a_kept_exception_is_named_with_its_variable(findings):
    found = findings("""
        def attempt():
            scratch = torch.empty(16 << 20, device="cuda")
            raise ValueError
        try:
            attempt()
        except ValueError as error:
            last_error = error
        for _ in range(3):
            step(torch.randn(8, 256))
        """)
    assert (found["exception"]["bytes"], found["exception"]["kept_by"]) == (64 * MIB, "last_error")
    assert "train.py:14" in found["exception"]["text"] + found["exception"]["source"]


GATHERING = """
    step(torch.randn(8, 256))
    results = []
    model.eval()
    with torch.no_grad():
        for _ in range(10):
            results.append(model(torch.randn(8192, 256).cuda()){})
    """


def test_results_gathered_on_the_gpu_are_named_with_their_list(findings):
    kept = findings(GATHERING.format(""))["kept_results"]
    assert said(kept)[1:] == ("train.py:18", "results")
    assert kept["bytes"] in (9 * 8 * MIB, 10 * 8 * MIB)  # 8192x256 floats each. The peak is in the last call.
    assert findings(GATHERING.format(".cpu()")) == {}


def test_results_that_are_joined_batch_by_batch_are_named_with_their_attribute(findings):
    kept = findings("""
        class Collector:
            so_far = torch.empty(0, 256, device="cuda")
        collector = Collector()
        with torch.no_grad():
            for _ in range(12):
                collector.so_far = torch.cat([collector.so_far, model(torch.randn(8192, 256).cuda())])
        """)["kept_results"]
    assert said(kept) == ((11 + 12) * 8 * MIB, "train.py:18", "collector.so_far")
    assert "cycle" not in kept["text"]


def test_an_evaluation_with_gradients_on_is_named(findings):
    found = findings("""
        model = nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.ReLU()))).cuda()
        model.eval()
        for _ in range(4):
            print(model(torch.randn(32768, 256).cuda()).shape)
        """)
    assert "no_grad" in found["no_backward"]["fix"]
    assert found["no_backward"]["source"] == "train.py:16"


@pytest.mark.parametrize(
    ("make", "keeper"),
    [
        ("{name: each.clone() for name, each in model.state_dict().items()}", "average"),
        ("__import__('copy').deepcopy(model).requires_grad_(False)", ""),
    ],
)
def test_a_second_copy_of_the_weights_is_named_and_is_no_constant(ask, script, make, keeper):
    body = f"""\
    average = {make}
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        step(torch.randn(8, 2048))
    """
    profile = ask("estimate", *script(WIDE + body))
    assert [(each["cause"], *said(each)) for each in profile["findings"]] == [
        ("copy_of_weights", WIDE_WEIGHTS, "train.py:14", keeper)
    ]
    assert "constants" not in {each["category"] for each in profile["peak_tensors"]}


FOLDS = """
    class Fold:
        def __init__(self):
            self.model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(8))).cuda()
            self.optimizer = torch.optim.SGD(self.model.parameters())
        def fit(self):
            for _ in range(3):
                self.model(torch.randn(8, 2048, device="cuda")).sum().backward()
                self.optimizer.step()
            {}
    done = []
    __import__("gc").disable()
    for _ in range(3):
        Fold().fit()
    """


@pytest.mark.parametrize(
    ("keep", "keeper", "fix"),
    [("self.again = self.fit", "Fold.model", "gc.collect()"), ("done.append(self.model)", "done", "Delete each")],
)
def test_the_models_of_earlier_folds_are_named_with_what_keeps_them(findings, keep, keeper, fix):
    found = findings(FOLDS.format(keep))
    assert said(found["earlier_models"]) == (2 * 2 * WIDE_WEIGHTS, "train.py:15", keeper)  # With their gradients.
    assert (list(found), fix in found["earlier_models"]["fix"]) == (["earlier_models"], True)


def test_folds_that_let_go_of_their_models_get_no_finding(findings):
    assert findings(FOLDS.format("")) == {}


def test_a_model_that_a_cuda_graph_replays_is_not_done_with(findings):
    body = """
        graphs = []
        for _ in range(2):
            model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(8))).cuda()
            rows, graph = torch.randn(8, 2048, device="cuda"), torch.cuda.CUDAGraph()
            with torch.no_grad(), torch.cuda.graph(graph):
                graphs.append((graph, model, rows, model(rows)))
        for graph, *_ in graphs:
            graph.replay()
        """
    assert findings(body) == {}


def test_the_layers_of_one_pass_are_not_counted_as_passes(findings):
    body = """
        layers = [nn.Linear(256, 256).cuda() for _ in range(40)]
        rows = torch.randn(8192, 256, device="cuda")
        for layer in layers:
            rows = layer(rows).relu()
        rows.sum().backward()
        """
    assert "checkpoint" in findings(body, "--usable-memory", "200MiB")["category"]["fix"].lower()


def test_passes_that_wait_for_one_backward_are_counted(findings):
    body = """
        loss = sum(model(torch.randn(8192, 256, device="cuda")).mean() for _ in range(10))
        torch.empty(4096, 8192, device="cuda")  # So that the peak comes before backward frees anything.
        loss.backward()
        optimizer.step()
        """
    assert "of 10 passes" in findings(body, "--usable-memory", "200MiB")["category"]["text"]


ATTENTION = """
    query = torch.randn(4, 8, 2048, 64, device="cuda", dtype=torch.{}, requires_grad=True)
    for _ in range(2):
        ({}).sum().backward()
    """
FUSED = "nn.functional.scaled_dot_product_attention(query, query, query)"


def test_attention_that_falls_back_to_math_is_named_and_a_fused_one_is_not(findings):
    attention = findings(ATTENTION.format("float64", FUSED))["attention"]
    assert "math" in attention["text"]
    assert "4x8x2048x2048" in attention["text"]
    assert attention["source"] == "train.py:15"
    assert findings(ATTENTION.format("float16", FUSED)) == {}


def test_attention_that_is_written_out_is_named(findings):
    found = findings(ATTENTION.format("float16", "(query @ query.mT).softmax(-1) @ query"))
    assert "scaled_dot_product_attention" in found["attention"]["fix"]


def test_logits_of_a_large_vocabulary_are_named(findings):
    logits = findings("""
        model = nn.Sequential(nn.Embedding(65536, 64), nn.Linear(64, 65536)).cuda()
        tokens = torch.randint(65536, (2048,)).cuda()
        for _ in range(2):
            nn.functional.cross_entropy(model(tokens), tokens).backward()
        """)["logits"]
    # The saved log-probabilities, their gradient, and that of the logits.
    assert logits["bytes"] == 3 * 2048 * 65536 * 4
    assert "2048 tokens by a vocabulary of 65536" in logits["text"]


def test_the_optimizers_temporaries_are_named_unless_it_is_fused(findings):
    body = """
        model = nn.Sequential(*(nn.Linear(4096, 4096, bias=False) for _ in range(16))).cuda()
        optimizer = torch.optim.Adam(model.parameters(), {})
        for _ in range(3):
            step(torch.randn(8, 4096))
        """
    assert said(findings(body.format(""))["optimizer_temporaries"])[:2] == (16 * 64 * MIB, "train.py:11")
    assert findings(body.format("fused=True")) == {}


GROWING = """
    for size in range(200, 400, 20):
        torch.empty(size << 20, dtype=torch.uint8, device="cuda")
    """
# Each freed half of a segment is too small for what comes next, and the other half keeps the segment.
PINNED = """
    def take(size):
        return torch.empty(size << 20, dtype=torch.uint8, device="cuda")
    whole = [take(400) for _ in range(4)]
    del whole
    parts = [(take(100), take(300)) for _ in range(4)]
    parts = [small for small, _ in parts]
    large = take(1000)
    """


def test_unused_memory_is_named_with_what_expandable_segments_win_back(findings):
    unused = findings(GROWING)["unused"]
    # All ten segments stay reserved. The last tensor is in use. The model's own segments take up to 22 MiB.
    assert unused["bytes"] == pytest.approx((sum(range(200, 400, 20)) - 380) * MIB, abs=22 * MIB)
    assert unused["source"] == "train.py:14"
    assert "expandable_segments:True" in unused["fix"]


def test_a_job_that_fragmentation_fails_is_told_so_first(memcast, script):
    job = script(PINNED)
    report = memcast("estimate", "--usable-memory", "2000MiB", *job).stdout
    assert "fragmentation" in report.partition("Fix:")[0]
    assert "the job then fits" in " ".join(report.split())
    expandable = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    assert memcast("estimate", "--usable-memory", "2000MiB", *job, env=expandable).stdout.startswith("Fits")


def test_a_job_that_is_simply_too_large_is_told_its_largest_category(findings):
    found = findings(
        """
        model = nn.Sequential(*(layer for _ in range(16) for layer in (nn.Linear(256, 256), nn.ReLU()))).cuda()
        step(torch.randn(32768, 256))
        """,
        "--usable-memory",
        "300MiB",
    )
    assert list(found) == ["category"]
    assert "activations" in found["category"]["text"]


def test_a_tensor_has_its_real_shape_under_vmap(ask, script):
    profile = ask(
        "estimate",
        *script("""
        rows = torch.randn(64, 1024, device="cuda", dtype=torch.float16)
        outer = torch.vmap(lambda row: row[:, None] * row[None, :])(rows)
        """),
    )
    largest = profile["peak_tensors"][0]
    assert (largest["shape"], largest["dtype"], largest["source"]) == ([64, 1024, 1024], "float16", "train.py:14")


@pytest.mark.parametrize("update", ["optimizer.step()", "[each.data.sub_(each.grad) for each in model.parameters()]"])
def test_work_after_the_loop_is_not_the_optimizers(ask, script, update):
    profile = ask(
        "estimate",
        *script(f"""
        for _ in range(2):
            model(torch.randn(8, 256).cuda()).sum().backward()
            {update}
        torch.empty(1 << 28, device="cuda")
        """),
    )
    assert profile["peak_at"]["phase"] == "after"
