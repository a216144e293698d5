#pragma once

#include <string>
#include <vector>

namespace memcast {

/// What is done with a Hugging Face model that is given by its configuration, beyond the step's options.
struct HubOptions {
  bool gradient_checkpointing = false;
  int lora_rank = 0;
  std::vector<std::string> lora_targets;  ///< By default PEFT's for the architecture.
  std::string new_tokens;                 ///< A number, or the name of a dimension. With it, the model generates.
};

}  // namespace memcast
