"""Imports what the test scripts do, so that Python keeps its bytecode. Compiling all of it takes much longer."""

import importlib
import sys

LIBRARIES = """
torch._inductor.compile_fx torch._inductor.codegen.triton torch._inductor.fx_passes.post_grad
torch._inductor.fx_passes.joint_graph torch.distributed.checkpoint.state_dict torch.distributed.fsdp
torch.distributed.run torch.export.pt2_archive._package triton lightning peft transformers.trainer
transformers.models.llama.modeling_llama transformers.models.gpt2.modeling_gpt2
torch._inductor.codegen.cuda_combined_scheduling torch._inductor.scheduler torch._export.serde.serialize
"""

sys.dont_write_bytecode = False  # Whatever the environment says.
for library in LIBRARIES.split():
    importlib.import_module(library)
