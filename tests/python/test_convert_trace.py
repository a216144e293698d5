import json
import pickle
import sys

import pytest


@pytest.fixture
def convert(root, program, tmp_path):
    def convert_bytes(contents, status=0):
        (tmp_path / "trace.pkl").write_bytes(contents)
        script = program("env", f"PYTHONPATH={root / 'python'}", sys.executable, "-m", "memcast.convert_trace")
        return script(tmp_path / "trace.pkl", tmp_path / "trace.json", status=status).stderr

    return convert_bytes


def test_a_memstats_file_converts_and_memcast_reads_it(convert, memcast, tmp_path):
    convert(pickle.dumps({"time_stamps": [10.0, 10.5], "mem_stats": [2048, 1024]}))
    assert json.loads((tmp_path / "trace.json").read_text())["mem_stats"] == [2048, 1024]
    assert memcast("report", tmp_path / "trace.json").stdout.startswith("trace.json: up to 2.0 KiB in 2 samples")


def test_a_pickle_that_names_code_is_refused_and_not_run(convert, tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    assert "only plain data is read" in convert(pickle.dumps({"mem_stats": Toucher()}), status=2)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "damaged or no pickle"),
        (pickle.dumps({"mem_stats": [1]})[:-3], "damaged or no pickle"),
        (pickle.dumps([1, 2]), "neither"),
        (pickle.dumps({"segments": [], "device_traces": [[]]}), "_record_memory_history"),
    ],
)
def test_other_files_get_one_line_and_no_output(contents, cause, convert, tmp_path):
    error = convert(contents, status=2)
    assert cause in error
    assert error.count("\n") == 1
    assert not (tmp_path / "trace.json").exists()
