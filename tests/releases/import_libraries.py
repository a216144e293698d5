"""Imports what the test scripts do, so that Python keeps its bytecode. Compiling all of it takes much longer."""

import importlib

LIBRARIES = """
torch._inductor.compile_fx torch._inductor.codegen.triton torch._inductor.fx_passes.post_grad
torch._inductor.fx_passes.joint_graph torch.distributed.checkpoint.state_dict torch.distributed.fsdp
torch.distributed.run torch.export.pt2_archive._package triton lightning peft transformers.trainer
transformers.models.llama.modeling_llama transformers.models.gpt2.modeling_gpt2
"""

for library in LIBRARIES.split():
    importlib.import_module(library)
