"""Shortened epochs, stopped loops and leaks."""

import pytest

LOADER = "loader = DataLoader(TensorDataset(torch.zeros(1, 256).expand(400_000, 256)), 8)\n"
# memcast waits for a number of operators. With these cheap ones in each step, that number comes sooner.
BUSY = "model.register_forward_hook(lambda _, x, y: [x[0].detach() for _ in range(400)] and y)\n"


def test_a_long_job_gives_the_peak_of_its_evaluation(ask, bare, example, peaks):
    profile = ask("estimate", *example("long_job"))
    assert peaks(profile) == bare(*example("long_job"), "--epochs", "6", "--batches", "5")
    assert (profile["peak_at"]["phase"], profile["confidence"]) == ("evaluation", "exact")
    assert profile["steps_run"] < 10_000 < profile["batches_skipped"]


def test_every_batch_is_counted_as_run_or_as_skipped(ask, example):
    profile = ask("estimate", *example("long_job"), "--epochs", "4", "--batches", "2000")
    # Later evaluations skip two of their four batches.
    assert profile["steps_run"] + profile["batches_skipped"] == 4 * 2000 + 3 * 2


def test_the_longest_batch_is_found_among_those_that_are_skipped(ask, bare, example, peaks):
    profile = ask("estimate", *example("variable_lengths"))
    assert profile["batches_skipped"] > 2000
    assert [16 * 700, 1000] in [tensor["shape"] for tensor in profile["peak_tensors"]]
    # Blocks keep up to a mebibyte attached, by what came before them.
    assert peaks(profile)[0] == pytest.approx(bare(*example("variable_lengths"))[0], rel=0.01)


def test_an_endless_loop_passes_a_gate_only_with_steps(ask, script):
    words = script(BUSY + "while True:\n    step(torch.zeros(64, 256))")
    (job,) = ask("gate", "--allow-approximate", *words, status=3)["jobs"]
    assert "was stopped here" in job["assumptions"][0]["text"]
    assert ask("gate", "--steps", "5", *words)["passed"]
    profile = ask("estimate", "--steps", "5", *words)
    assert (profile["steps_run"], profile["ran_to_end"]) == (5, False)


@pytest.mark.parametrize(
    ("after", "status"), [("torch.save(model.state_dict(), 'last.pt')", 0), ("step(torch.zeros(9999, 256))", 3)]
)
def test_endless_epochs_pass_a_gate_unless_work_follows_them(after, status, ask, script):
    words = script(f"""
        {BUSY}
        loader = DataLoader(torch.zeros(2000, 256), 2)
        for epoch in range(10**9):
            for x in loader:
                step(x)
        {after}
    """)
    assert ask("gate", *words, status=status)["passed"] == (status == 0)


def test_steps_all_shortens_nothing(ask, script):
    profile = ask("estimate", "--steps", "all", *script("for x in DataLoader(torch.zeros(1200, 256)):\n    step(x)"))
    assert (profile["steps_run"], profile["batches_skipped"]) == (1200, 0)


def test_an_endless_leak_says_when_the_card_is_full(memcast, script):
    words = script(
        BUSY + "kept = []\nwhile True:\n    kept.append(torch.zeros(2**18).cuda() + step(torch.zeros(8, 256)).detach())"
    )
    report = memcast("estimate", *words).stdout
    assert report.startswith("Leaks")
    assert "Each adds 1.0 MiB, which fills the card at about step 80" in report  # 78.2 GiB are usable.
    assert "train.py:16 `kept.append(" in report


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            "for i, (x,) in enumerate(loader):\n    step(x)\n    if i == 40_000:\n        step(x.repeat(999, 1))",
            "never ran",
        ),
        ("outputs = [model(x.cuda()).detach() for (x,) in loader]", "memory leaks"),
        ("for i, (x,) in enumerate(loader):\n    step(x.repeat(1 + i // 40_000, 1))", "follows a count of steps"),
        (
            "class Job:\n    n = 0\n    def eval(self):\n        model(torch.zeros(9999, 256).cuda())\n"
            "    def run(self, x):\n        step(x)\n        self.n += 1\n        is_due = self.n >= 40_000\n"
            "        if is_due:\n            self.eval()\njob = Job()\nfor (x,) in loader:\n    job.run(x)",
            "never ran",
        ),
        (
            "kept = []\nfor (x,) in loader:\n    kept.append(model(x.cuda()).detach().cpu())\ntorch.cat(kept).cuda()",
            "on the host",
        ),
    ],
    ids=["late branch", "kept outputs", "late size", "count on an object", "kept on the host"],
)
def test_what_skipping_may_hide_passes_no_gate(body, text, ask, script):
    (job,) = ask("gate", *script(BUSY + LOADER + body), status=3)["jobs"]
    assert text in job["assumptions"][0]["text"]


def test_a_list_of_losses_is_counted_for_the_skipped_batches(ask, script):
    profile = ask("estimate", *script(LOADER + "losses = [step(x).detach() for (x,) in loader]"))
    assert profile["confidence"] == "upper_bound"
    assert 512 * profile["batches_skipped"] <= max(tensor["bytes"] for tensor in profile["peak_tensors"])


def test_a_padded_batch_that_is_cut_to_its_lengths_is_found(ask, script):
    words = script("""
        lengths = torch.full((4000,), 8).index_fill(0, torch.tensor(3000), 5000)
        for length in DataLoader(lengths):
            step(torch.zeros(5000, 256)[: length.max()])
    """)
    profile = ask("estimate", *words)
    assert profile["batches_skipped"] > 0
    assert [5000, 1024] in [tensor["shape"] for tensor in profile["peak_tensors"]]


def test_work_that_comes_every_so_many_steps_is_waited_for(ask, script):
    body = "for i, (x,) in enumerate(loader):\n    step(x)\n    if i % 1500 == 1499:\n        step(x.repeat(999, 1))"
    profile = ask("estimate", *script(LOADER + body))
    assert (profile["peak_at"]["step"], profile["confidence"]) == (1501, "exact")


def test_a_script_that_fails_when_it_is_shortened_runs_in_full(ask, script):
    words = script("batches = iter(DataLoader(torch.zeros(1500, 256)))\nfor _ in range(1500):\n    step(next(batches))")
    assert ask("estimate", *words)["steps_run"] == 1500


@pytest.mark.parametrize(
    "body",
    [
        """
        from transformers import Trainer, TrainingArguments
        class Regression(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = model
            def forward(self, x, labels):
                return {"loss": self.body(x).sum()}
        data = [{"x": torch.zeros(256), "labels": 0}] * 80_000
        options = {"eval_strategy": "steps", "eval_steps": 9000, "per_device_eval_batch_size": 20_000, "report_to": []}
        Trainer(Regression(), TrainingArguments("out", **options), train_dataset=data, eval_dataset=data).train()
        """,
        """
        import lightning
        class Regression(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.body = model
            def training_step(self, x):
                return self.body(x).sum()
            validation_step = training_step
            def configure_optimizers(self):
                return optimizer
        data = torch.zeros(80_000, 256)
        trainer = lightning.Trainer(max_epochs=2, num_sanity_val_steps=0)
        trainer.fit(Regression(), DataLoader(data, 8), DataLoader(data, 20_000))
        """,
    ],
    ids=["Trainer", "Lightning"],
)
def test_a_framework_evaluates_after_a_shortened_epoch(body, ask, script):
    profile = ask("estimate", *script(body))
    assert profile["batches_skipped"] > 0
    assert profile["peak_at"]["phase"] == "evaluation"
    assert profile["confidence"] != "approximate"
