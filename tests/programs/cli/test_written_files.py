"""Nothing that a user has is lost to a file that memcast writes."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn


@pytest.fixture
def job(save):
    return [save(nn.Linear(8, 8)), "--input-shape", "8x8"]


def names_in(baseline):
    return sorted(json.loads(baseline.read_text())["jobs"])


def test_updates_at_the_same_time_keep_each_other_s_jobs(memcast, job, tmp_path):
    names = [f"job{number}" for number in range(8)]
    update = ["gate", *job, "--baseline", tmp_path / "baseline.json", "--update-baseline", "--name"]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: memcast(*update, name), names))
    assert names_in(tmp_path / "baseline.json") == names
    assert sorted(path.name for path in tmp_path.iterdir()) == ["baseline.json", "model.pt"]


def test_a_job_leaves_the_baseline_only_when_asked(memcast, job, tmp_path):
    for name in ("one", "other"):
        jobs = [{"name": name, "model": "model.pt", "input_shape": "8x8"}]
        (tmp_path / f"{name}.json").write_text(json.dumps({"schema_version": 1, "baseline": "b.json", "jobs": jobs}))
        memcast("gate", "--config", tmp_path / f"{name}.json", "--update-baseline")
    assert names_in(tmp_path / "b.json") == ["one", "other"]
    memcast("gate", "--config", tmp_path / "one.json", "--update-baseline", "--prune-baseline")
    assert names_in(tmp_path / "b.json") == ["one"]


def test_a_report_overwrites_no_model_and_no_baseline(memcast, job, save, tmp_path):
    torch.save(nn.Linear(8, 8).state_dict(), tmp_path / "weights.pt")
    memcast("strip", job[0], tmp_path / "stripped")
    memcast("gate", *job, "--baseline", tmp_path / "baseline.json", "--update-baseline")
    (tmp_path / "link.json").symlink_to(save(nn.ReLU(), "other.pt"))
    for name in ("other.pt", "link.json", "weights.pt", "stripped", "baseline.json"):
        before = (tmp_path / name).read_bytes()
        assert "would overwrite" in memcast.refusal("estimate", *job, "--json", tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_rewrite_keeps_the_permissions_and_leaves_a_read_only_file(memcast, job, tmp_path):
    file = tmp_path / "a.json"
    file.write_text("old")
    file.chmod(0o400)
    assert "read-only" in memcast.refusal("estimate", *job, "--csv", "-", "--json", file)
    assert file.read_text() == "old"
    file.chmod(0o600)
    memcast("estimate", *job, "--json", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert json.loads(file.read_text())["fits"]


def test_a_limit_on_file_size_is_an_error_that_leaves_what_was_there(memcast, job, tmp_path):
    (tmp_path / "a.json").write_text("old")
    done = memcast.under("prlimit", "--fsize=100")("estimate", *job, "--json", tmp_path / "a.json", status=2)
    assert "ulimit -f" in done.stderr
    assert (tmp_path / "a.json").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.json", "model.pt"]


@pytest.mark.parametrize("name", ["::error::x", " ::add-mask::x", "a##[error]x"])
def test_a_module_s_name_gives_no_command_to_a_ci_runner(name, memcast, save, tmp_path):
    def gate(width, *options, status=0):
        model = nn.Sequential()
        model.add_module(name, nn.Linear(8, width))
        return memcast(
            "gate", save(model), "--input-shape", "8x8", "--baseline", tmp_path / "b.json", *options, status=status
        )

    gate(8, "--update-baseline")
    report = gate(4096, status=1).stdout
    assert name[-6:] in report
    assert not any(line.strip().startswith("::") or "##[" in line for line in report.splitlines())
