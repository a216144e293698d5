"""What srun, sbatch and mpirun give a job. None of these uses a GPU, so each ends in exit 2, with its output shown."""

import os
import socket
import sys
from pathlib import Path

import pytest

EVERYTHING = ["--allow-writes", "--allow-network"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A scheduler whose programs leave a marker. Gives their folder."""
    folder = tmp_path / "slurm"
    folder.mkdir()
    for name in ("sbatch", "srun", "salloc", "scancel", "qsub", "mpirun"):
        (folder / name).write_text(f"#!/bin/sh\necho real\ntouch {tmp_path}/submitted\n")
        (folder / name).chmod(0o755)
    (tmp_path / "submit").symlink_to("slurm/sbatch")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    yield folder
    assert not (tmp_path / "submitted").exists()


@pytest.mark.parametrize("permissions", [[], EVERYTHING])
def test_an_installed_scheduler_is_never_started(output_of, installed, permissions):
    Path("job.sh").write_text("#!/bin/sh\necho job $SLURM_JOB_ID\n")
    Path("submit.py").write_text(
        "import os, subprocess\n"
        f"subprocess.run(['any name', '-Q', '--wait', 'job.sh'], executable='{installed}/sbatch')\n"
        f"os.execve(os.open('{installed}/srun', os.O_RDONLY), ['srun', 'echo', 'by descriptor'], os.environ)\n"
    )
    lines = f"""
        sbatch --wait job.sh; {installed}/sbatch --wait job.sh; ./submit --wait job.sh
        PATH={installed}:$PATH salloc /bin/echo allocated; (cd slurm; ./mpirun -np 1 echo started; ./scancel 1)
        {sys.executable} submit.py
    """
    output = [line for line in output_of(*permissions, "--", "sh", "-c", lines) if "Submitted" not in line]
    assert output == ["job 1001", "job 1002", "job 1003", "allocated", "started", "job 1005", "by descriptor"]
    assert output_of(*permissions, "--", installed / "srun", "echo", "first word") == ["first word"]


def test_other_schedulers_are_refused_and_measuring_submits_nothing_either(memcast, installed):
    assert "calls qsub" in memcast.refusal("estimate", *EVERYTHING, "--", "sh", "-c", "qsub job; true", status=3)
    refusal = memcast.refusal("measure", *EVERYTHING, "--", installed / "srun", "-N2", "true")
    assert "measures only on this machine" in refusal


def test_a_scheduler_is_safe_where_the_machine_forbids_tracing(memcast, installed):
    # The outer memcast traces the inner one, which therefore cannot trace its own job.
    inner = [*memcast.words, "estimate", *EVERYTHING, "--", installed / "sbatch"]
    assert "this machine has a job scheduler" in memcast("estimate", *EVERYTHING, "--", *inner, status=2).stderr


def test_a_client_library_gets_no_credential(output_of):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("munge.socket.2")
        server.listen()
        code = (
            "import errno, socket; print(errno.errorcode[socket.socket(socket.AF_UNIX).connect_ex('munge.socket.2')])"
        )
        assert output_of(*EVERYTHING, "--", sys.executable, "-c", code) == ["EACCES"]


BATCH = """\
#!/bin/bash -l
# A comment.
#SBATCH --job-name "my job"  # Another.
#SBATCH -N 2 --ntasks-per-node=4
##SBATCH --nodes=9
#SBATCH --gres=gpu:a100:4

set -eu
#SBATCH --nodes=9
module purge; module load cuda/12.8
nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
echo "$SLURM_JOB_NAME" $1 $SLURM_NNODES $SLURM_NTASKS $SLURM_TASKS_PER_NODE $(nvidia-smi -L | wc -l) ${nodes[*]}
srun --nodes=1 --ntasks=1 -w "${nodes[1]}" hostname --ip-address
srun hostname | uniq -c | xargs
srun sh -c 'echo $SLURM_PROCID $SLURM_NODEID $SLURM_LOCALID $CUDA_VISIBLE_DEVICES'
srun --gpus-per-task 1 sh -c 'echo $CUDA_VISIBLE_DEVICES'
"""


@pytest.mark.parametrize(
    ("start", "saved"),
    [(["sbatch"], BATCH), (["bash", "-e"], "\ufeff" + BATCH.replace("\n", "\r\n")), ([], BATCH)],
    ids=["sbatch", "from Windows", "by itself"],
)
def test_a_batch_script_gets_what_it_asks_for(output_of, start, saved):
    Path("job.sh").write_bytes(saved.encode())
    assert output_of("--", *start, "./job.sh", "word") == [
        "Submitted batch job 1001",
        "my job word 2 8 4(x2) 4 127.0.0.1 127.0.0.2",
        "127.0.0.2",
        "4 127.0.0.1 4 127.0.0.2",
        "0 0 0 0,1,2,3",
        "7 1 3 0,1,2,3",
        "0",
        "3",
    ]


@pytest.mark.parametrize(
    ("options", "last"),
    [
        ("-np 16", "15 16 7 8"),
        ("-np 12 --bind-to none --mca btl tcp -H a:4,b:4,c:4,d:4", "11 12 3 4"),
        ("--hostfile hosts", "3 4 1 2"),
        ("-n 6 -ppn 4 -genv A b", "5 6 1 2"),
    ],
)
def test_mpirun_lays_out_its_ranks(output_of, options, last):
    Path("hosts").write_bytes(b"# Ours\r\na slots=2\r\nb slots=2 max_slots=8\r\n")
    echo = "echo " + " ".join(f"$OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"))
    assert output_of("--", "mpirun", *options.split(), "sh", "-c", echo)[-1] == last


def test_queued_jobs_run_in_turn_after_the_command_has_ended_and_their_failure_counts(memcast):
    lines = (
        "a=$(sbatch --parsable --wrap 'sleep 0.2; echo one'); sbatch -d afterok:$a --wrap 'echo two; exit 7' >/dev/null"
    )
    error = memcast("estimate", "--", "sh", "-c", lines, status=2).stderr
    assert error.startswith("  | one\n  | two\nmemcast: error: the script failed with exit code 7")


def test_a_queued_job_is_held_to_the_time_limit(memcast):
    error = memcast("estimate", "--limit", "seconds=1", "--", "sbatch", "--wrap", "sleep 100", status=3).stderr
    assert "limit of 1 seconds" in error


def test_a_job_that_submits_itself_runs_once(output_of):
    Path("job.sh").write_text("#SBATCH -N1\nsbatch -d afterany:$SLURM_JOB_ID $0 >/dev/null\necho ran\n")
    assert output_of("--", "sbatch", Path("job.sh").resolve())[1:] == ["ran"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (
            "#SBATCH --ntask-per-node=8",
            2,
            "job.sh:2: memcast knows no option --ntask-per-node of Slurm\n  Did you mean",
        ),
        ("#SBATCH --nodes=$N", 2, "Slurm expands no variable"),
        ("#SBATCH --nodes 2 two nodes", 2, '"two" is not an option'),
        ("#SBATCH -N1 -n16 --ntasks-per-node=8", 2, "16 tasks cannot be laid out on 1 nodes with 8 each"),
        ("#SBATCH hetjob", 3, "different programs"),
        ("srun -N2 true", 2, "a step asks for 2 nodes, and its job has 1"),
    ],
)
def test_a_wrong_request_is_explained(memcast, line, status, words):
    Path("job.sh").write_text(f"#!/bin/sh\n{line}\n")
    assert words in memcast.refusal("estimate", "--", "sbatch", "job.sh", status=status)
