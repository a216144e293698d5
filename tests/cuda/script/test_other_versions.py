"""Libraries that differ from the table of patches, and errors in memcast's own hooks."""

import pytest

PORTS = "accelerate/utils/launch.py"
ON_GPU = "import torch; torch.empty(1, device='cuda')"


@pytest.fixture
def with_files(tmp_path):
    """Writes the files, which come before the installed libraries. Gives the words that run the code."""

    def write(files, code):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return ["--", "python", "-c", code]

    return write


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({PORTS: ""}, "has no accelerate.utils.launch.is_port_in_use"),
        ({"accelerate/utils/starting.py": ""}, "has no accelerate.utils.launch.is_port_in_use"),
        ({PORTS: "def is_port_in_use(host, port): ..."}, "has another signature for accelerate.utils.launch"),
    ],
)
def test_a_library_that_differs_is_named_with_its_version(files, words, memcast, with_files):
    packages = {f"accelerate/{folder}/__init__.py": "__version__ = '9.1.0'" for folder in ("", "utils", "commands")}
    code = f"{ON_GPU}\ntry: import accelerate.utils.launch\nexcept BaseException: pass"
    assert f"accelerate 9.1.0 {words}" in memcast.refusal("estimate", *with_files(packages | files, code), status=3)


@pytest.mark.cold
def test_the_user_s_module_may_have_a_library_s_name_and_a_library_may_be_imported_first(ask, with_files):
    words = with_files({"lightning.py": ""}, f"import safetensors.torch, lightning; {ON_GPU}")
    assert ask("estimate", *words)["confidence"] == "exact"


@pytest.mark.parametrize(
    ("broken", "code", "words"),
    [
        ("models.note", "torch.nn.ReLU()", "its patch of torch.nn.Module.__init__"),
        ("places.author_of", "torch.ones(1, device='cuda')", "a callback"),  # From C++.
        ("models.label_weights", "", "a callback"),  # As Python exits.
    ],
)
def test_an_error_in_a_hook_is_neither_dropped_nor_the_script_s(broken, code, words, memcast):
    code = f"{ON_GPU}; from memcast_hooks import models, places; {broken} = None; {code}"
    message = memcast.refusal("estimate", "--", "python", "-c", code, status=3)
    assert f"memcast failed in {words}, with torch 2.10.0: TypeError" in message


OWN_ERRORS = """
import safetensors.torch, torch.distributed as dist
from torch.utils.data import DataLoader
class Forgetful(torch.nn.Module):
    def __init__(self): pass
class Sampler:
    def __iter__(self): return iter([0])
    def __len__(self): raise KeyError
try:
    {call}
except {error}:
    pass
else:
    raise SystemExit(1)
"""


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("torch.load()", "TypeError"),
        ("torch.load('absent')", "FileNotFoundError"),
        ("torch.nn.Module()()", "NotImplementedError"),
        ("torch.nn.Module(1)", "TypeError"),
        ("Forgetful()(torch.ones(1).cuda())", "AttributeError"),
        ("safetensors.torch.save_file({'step': 1}, 'saved')", "ValueError"),
        ("list(DataLoader([0], sampler=Sampler()))", "KeyError"),
        ("dist.init_process_group('cuda:nccl,cuda:gloo', store=dist.HashStore(), rank=0, world_size=1)", "ValueError"),
    ],
)
def test_the_script_s_own_errors_pass_through_the_patches(call, error, ask):
    code = ON_GPU + OWN_ERRORS.format(call=call, error=error)
    assert ask("estimate", "--", "python", "-c", code)["confidence"] == "exact"


def test_a_release_that_was_never_recorded_passes_no_gate(memcast):
    code = "import torch; torch.__version__ = '2.99.0'; torch.empty(1, device='cuda')"
    assert "PyTorch 2.99" in memcast("gate", "--max-peak", "90%", "--", "python", "-c", code, status=3).stdout
