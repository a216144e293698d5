"""Times `memcast report` on a snapshot of a million events. `make bench-snapshot` runs it.

snapshot.py MEMCAST, with CUDA PyTorch's `python` on the PATH.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from timing import must_run

ROOT = Path(__file__).resolve().parent.parent
TRAINING = """
import torch
torch.cuda.memory._record_memory_history(max_entries=1_000_000, stacks="python")
model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(64, 4, batch_first=True), 12).cuda()
optimizer = torch.optim.Adam(model.parameters())
while 3 * torch.cuda.memory_stats()["allocation.all.freed"] < 1_000_000:
    model(torch.randn(8, 32, 64, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.memory._dump_snapshot("snapshot.pickle")
"""

if __name__ == "__main__":
    memcast = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        must_run([ROOT / "tests/null-gpu/run", "python", "-c", TRAINING], 1)
        megabytes = Path("snapshot.pickle").stat().st_size / 1e6
        print(f"A million events, {megabytes:.0f} MB: {must_run([memcast, 'report', 'snapshot.pickle'], 3).cost()}")
