"""Fine-tunes Llama 3 8B for three steps, and saves it. With a folder, it loads the model from there."""

import sys

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

if len(sys.argv) > 1:
    model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.bfloat16)
else:
    config = LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8, use_cache=False)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.cuda().train()
model.gradient_checkpointing_enable()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(3):
    ids = torch.randint(128256, (1, 2048)).cuda()
    model(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.save(model.state_dict(), "llama.pt")
model.save_pretrained("llama")
