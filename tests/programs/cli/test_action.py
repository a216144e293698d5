"""The worked example of a gate, and the GitHub Action's own step."""

import json
import shutil


def test_the_action_s_step_fails_with_the_gate_and_writes_the_summary(memcast, root, zoo, program, tmp_path):
    for name in ("memcast.json", "baseline.json"):
        shutil.copy(root / "examples/gate" / name, tmp_path)
    (tmp_path / "demo.pt").symlink_to(zoo("demo.pt"))
    step = program(root / ".ci/gate-action")
    (tmp_path / "summary").write_text("before\n")
    env = {
        "MEMCAST": str(memcast.words[0]),
        "CONFIG": str(tmp_path / "memcast.json"),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    assert "Passed: 2 of 2 jobs" in step(env=env | {"ARGUMENTS": ""}).stdout
    step(env=env | {"ARGUMENTS": "--max-peak\n1 MiB\n"}, status=1)
    summary = (tmp_path / "summary").read_text()
    assert summary.startswith("before\n## GPU memory gate")
    assert "| FAIL | budget |" in summary
    assert json.loads((tmp_path / "memcast-gate.json").read_text())["status"] == "failed"
