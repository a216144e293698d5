"""Sample a batch of continuations from a small Llama, with the KV cache."""

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

config = LlamaConfig(
    vocab_size=8000,
    hidden_size=256,
    intermediate_size=704,
    num_hidden_layers=4,
    num_attention_heads=8,
    num_key_value_heads=4,
)
model = AutoModelForCausalLM.from_config(config, dtype=torch.float16 if device == "cuda" else torch.float32)
model.to(device).eval()

prompts = torch.randint(3, config.vocab_size, (16, 32)).to(device)
with torch.inference_mode():
    output = model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        min_new_tokens=96,
        max_new_tokens=96,
        do_sample=True,
        temperature=0.8,
        top_p=0.95,
        pad_token_id=0,
    )
print(output.shape, output[0, -8:].tolist())
