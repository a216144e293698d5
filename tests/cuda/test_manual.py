"""Runs the commands and the Python that the README and the task pages show.

Each `memcast` command must exit 0, or with the status that an `echo $?` after it shows. The lines shown below it must
be in its output, in order. A line of `...` stands for any lines, and ` ...` for the rest of a line. A script that the
page has the reader save is run too, on the null GPU as a T4. Other commands are not, since most install or build
memcast. The `examples` fixture runs the one that later commands need.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OTHER_PAGES = {"architecture.md", "install.md"}
PAGES = [ROOT / "README.md", *sorted(page for page in ROOT.glob("docs/*.md") if page.name not in OTHER_PAGES)]
WRITERS = {"out-of-memory.md"}  # Its script would replace its own snapshot, were it not confined.
SAVED = re.compile(r"Save this as `(\S+)`:\n\n```\w+\n(.*?)```", re.DOTALL)
NOT_RUN = {
    "memcast estimate --gpu l4 --allow-network -- python examples/finetune.py --model_name_or_path "
    "HuggingFaceTB/SmolLM2-135M-Instruct": "It needs the Hub. test_production.py runs the script on a local folder.",
    "memcast advise --gpu t4 --dimension B=16 -- python examples/train_decoder.py --batch-size {B}": (
        "It runs the script about a dozen times. test_script_commands.py tests advise on a smaller one."
    ),
}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```$", SAVED.sub("", page.read_text()), re.MULTILINE | re.DOTALL)


def commands(page):
    """Each command of a page that is run, with the output that is shown for it and its exit status."""
    starts = ("memcast ", *(f"python {name}" for name, _ in SAVED.findall(page.read_text())))
    for block in blocks(page, "console|sh"):
        block = block.replace("\\\n", "")
        entries = re.split(r"^\$ ", block, flags=re.MULTILINE)[1:] or block.splitlines()
        for entry, following in zip(entries, [*entries[1:], ""], strict=True):
            command, _, output = entry.partition("\n")
            if command.startswith(starts):
                yield command, output, int(following.split()[-1]) if following.startswith("echo $?") else 0


def assert_shows(shown, output):
    remaining = iter(" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in shown.splitlines()):
        if line not in ("", "..."):
            pattern = re.escape(line.removesuffix(" ...")) + (".*" if line.endswith(" ...") else "")
            assert any(re.fullmatch(pattern, each) for each in remaining), f"The output lacks '{line}':\n{output}"


@pytest.fixture(scope="session")
def examples(tmp_path_factory, program, cache_repository):
    """A folder in which a reader has run `python examples/export_decoder.py`, and has GPT-2's configuration cached."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    program(os.environ["CUDA_PYTHON"])("examples/export_decoder.py", cwd=folder)
    config = {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}  # The defaults are GPT-2's own sizes.
    cache_repository(folder / "hub", "openai-community/gpt2", config)
    return folder


@pytest.mark.usefixtures("with_workspaces")
@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.cold] * (page.name in WRITERS)) for page in PAGES]
)
def test_a_page_runs_as_it_shows(page, examples, memcast, cuda_python, program, on_null_gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "reader"))
    monkeypatch.setenv("HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name, text in SAVED.findall(page.read_text()):
        Path(name).write_text(text)

    for command, shown, status in commands(page):
        if command.startswith("python "):
            on_null_gpu(program("bash"))("-c", command, status=status, env={"NULL_GPU_CARD": "t4"})
        elif command not in NOT_RUN:
            _, *words = shlex.split(command, comments=True)
            run = on_null_gpu(memcast) if words[0] in ("measure", "validate") else memcast
            assert_shows(shown, run(*words, status=status).stdout)

    if code := blocks(page, "python"):  # A later block may use the names of an earlier one.
        variables = {"PYTHONPATH": str(ROOT / "python"), "MEMCAST_EXECUTABLE": str(memcast.words[0])}
        cuda_python("-c", "\n".join(code), env=variables)


def test_every_exemption_is_of_a_command_that_is_shown():
    assert set(NOT_RUN) <= {command for page in PAGES for command, _, _ in commands(page)}
