"""Snapshots that PyTorch writes on the bare null GPU, and those that memcast writes for PyTorch's viewer."""

import json
import os
import pickle
from pathlib import Path

import pytest

MIB = 1 << 20
RECORDING = """\
import json, runpy, sys, torch
torch.cuda.memory._record_memory_history(**json.loads(sys.argv[1]))
try:
    kept = runpy.run_path("train.py", run_name="__main__")
except torch.OutOfMemoryError as error:
    open("error.txt", "w").write(__import__("traceback").format_exc())
torch.cuda.memory._dump_snapshot("snapshot.pickle")
print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]))
"""
TRAINING = """
    kept = []
    for rows in (8192, 300, 16384, 5000):
        step(torch.randn(rows, 256))
        kept.append(torch.empty(rows, 1024, device="cuda"))
    """
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.fixture
def snapshot(on_null_gpu, program):
    """Runs train.py and writes snapshot.pickle. Gives PyTorch's own peaks."""
    python = on_null_gpu(program(Path(os.environ["WARM_PYTHON_FOLDER"], "python"), "-c", RECORDING))
    return lambda env=None, **options: json.loads(
        python(json.dumps({"stacks": "python"} | options), env=env).stdout.splitlines()[-1]
    )


def largest_lines(profile):
    return [(each["source"], each["bytes"]) for each in profile["peak_by_line"] if each["bytes"] > MIB]


@pytest.mark.parametrize("env", [{}, EXPANDABLE])
def test_a_snapshot_has_the_peak_and_the_lines_of_the_prediction(ask, memcast, script, snapshot, peaks, env):
    memcast("estimate", "--json", "predicted.json", *script(TRAINING), env=env)
    predicted = json.loads(Path("predicted.json").read_text())
    own_peaks = snapshot(env)
    read = ask("report", "snapshot.pickle")
    assert peaks(read) == own_peaks == peaks(predicted)
    assert largest_lines(read) == largest_lines(predicted)
    assert memcast("compare", "predicted.json", "snapshot.pickle").stdout.startswith("Agree")


def test_compare_names_the_line_that_differs(memcast, script, snapshot):
    memcast("estimate", "--json", "predicted.json", *script("step(torch.randn(8192, 256))"))
    script("extra = torch.empty(64 << 20, device='cuda')\nstep(torch.randn(8192, 256))")
    snapshot()
    report = memcast("compare", "predicted.json", "snapshot.pickle", status=1).stdout
    assert report.partition("Lines that differ")[2].splitlines()[2].split() == ["train.py:13", "+256.0", "MiB"]


def test_a_snapshot_of_a_failure_has_the_request_and_its_cause(ask, script, snapshot):
    script("""
        torch.cuda.set_per_process_memory_fraction((1 << 30) / torch.cuda.mem_get_info()[1])
        results = []
        with torch.no_grad():
            for _ in range(100):
                results.append(model(torch.randn(8, 256).cuda()).repeat(8192, 1))
        """)
    snapshot()
    read = ask("report", "snapshot.pickle")
    failure = read["out_of_memory"]
    assert (failure["requested_bytes"], failure["source"]) == (8 * 8192 * 256 * 4, "train.py:17")
    assert [(each["cause"], each["source"]) for each in read["findings"]] == [("kept_results", "train.py:17")]
    error = ask("report", "error.txt")
    assert (error["trouble"], error["requested_bytes"], error["source"]) == ("memory_fraction", 64 * MIB, "train.py:17")


def test_two_failures_are_compared_by_what_was_allocated_then(memcast, script, snapshot):
    job = script("""
        torch.cuda.set_per_process_memory_fraction((1 << 30) / torch.cuda.mem_get_info()[1])
        kept = [torch.empty(100 << 20, dtype=torch.uint8, device="cuda") for _ in range(20)]
        """)
    snapshot()
    script("\nkept = [torch.empty(100 << 20, dtype=torch.uint8, device='cuda') for _ in range(20)]")
    for usable, status in (("1GiB", 0), ("1.5GiB", 1)):
        memcast("estimate", "--usable-memory", usable, "--json", "predicted.json", *job)
        memcast("compare", "predicted.json", "snapshot.pickle", status=status)


def test_a_snapshot_shows_fragmentation(ask, script, snapshot):
    script("""
        for size in range(200, 400, 20):
            torch.empty(size << 20, dtype=torch.uint8, device="cuda")
        """)
    allocated, reserved = snapshot()
    (finding,) = ask("report", "snapshot.pickle")["findings"]
    assert (finding["cause"], finding["bytes"], finding["source"]) == ("unused", reserved - allocated, "train.py:14")


def test_a_snapshot_shows_a_checkpoint_that_is_still_referenced(ask, script, snapshot):
    script("""
        model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(8))).cuda()
        torch.save(model.state_dict(), "last.pt")
        checkpoint = torch.load("last.pt")
        for _ in range(3):
            model(torch.randn(8, 2048).cuda()).sum().backward()
        """)
    snapshot()
    (finding,) = ask("report", "snapshot.pickle")["findings"]
    assert (finding["cause"], finding["bytes"], finding["source"]) == ("loaded", 8 * 16 * MIB, "train.py:15")


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_snapshot_takes_an_optimizers_loaded_state_for_no_checkpoint(ask, script, snapshot, is_fused):
    script(f"""
        model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(4))).cuda()
        count = {"torch.tensor(1.0)" if is_fused else 1.0}  # Any other Adam would read it back from the card.
        state = dict(step=count, exp_avg=torch.zeros(2048, 2048), exp_avg_sq=torch.zeros(2048, 2048))
        optimizer = torch.optim.Adam(model.parameters(), fused={is_fused or None})
        saved = optimizer.state_dict() | dict(state={{at: __import__("copy").deepcopy(state) for at in range(4)}})
        torch.save(saved, "last.pt")
        optimizer.load_state_dict(torch.load("last.pt", map_location="cuda"))
        for _ in range(3):
            step(torch.randn(8, 2048))
        """)
    snapshot()
    assert ask("report", "snapshot.pickle")["findings"] == []


def test_a_snapshot_takes_a_checkpoint_of_twice_the_weights_for_no_state_of_adam(ask, script, snapshot):
    script("""
        model = nn.Sequential(*(nn.Linear(2048, 2048, bias=False) for _ in range(4))).cuda()
        torch.save([model.state_dict(), [weight.clone() for weight in model.parameters()]], "last.pt")
        checkpoint = torch.load("last.pt")
        optimizer = torch.optim.SGD(model.parameters())
        for _ in range(3):
            step(torch.randn(8, 2048))
        """)
    snapshot()
    (finding,) = ask("report", "snapshot.pickle")["findings"]
    assert (finding["cause"], finding["bytes"]) == ("loaded", 2 * 4 * 16 * MIB)


def test_a_history_that_lost_its_start_says_so(ask, script, snapshot):
    script(TRAINING)
    snapshot(max_entries=50)
    assert "starts after the job did" in ask("report", "snapshot.pickle")["warnings"][0]


@pytest.mark.parametrize("env", [{}, EXPANDABLE])
def test_a_prediction_is_written_with_the_events_that_pytorch_records(ask, memcast, script, snapshot, peaks, env):
    def requests_in(name):
        events = pickle.loads(Path(name).read_bytes())["device_traces"][0]
        return [(each["action"], each["size"]) for each in events if each["action"] != "snapshot"]

    memcast("estimate", "--snapshot", "predicted.pickle", *script(TRAINING), env=env)
    own_peaks = snapshot(env)
    recorded = requests_in("snapshot.pickle")
    assert requests_in("predicted.pickle")[: len(recorded)] == recorded
    assert peaks(ask("report", "predicted.pickle")) == own_peaks


@pytest.mark.parametrize("kind", ["script", "file"])
def test_pytorchs_viewer_opens_a_prediction(memcast, script, zoo, cuda_python, kind):
    job = script(TRAINING) if kind == "script" else [zoo("demo.pt"), "--input-shape", "8x128"]
    memcast("estimate", "--snapshot", "predicted.pickle", *job)
    cuda_python("-m", "torch.cuda._memory_viz", "trace_plot", "predicted.pickle", "-o", "trace.html")
    assert Path("trace.html").stat().st_size > Path("predicted.pickle").stat().st_size
    events = cuda_python("-m", "torch.cuda._memory_viz", "trace", "predicted.pickle").stdout
    assert "cudaMalloc" in events
    frames = [
        frame
        for each in pickle.loads(Path("predicted.pickle").read_bytes())["device_traces"][0]
        for frame in each["frames"]
    ]
    assert any(frame["name"].startswith("linear of") for frame in frames)
    assert any(frame["line"] > 0 for frame in frames)
