#pragma once

#include <string>
#include <vector>

namespace memcast {

/// What is done with a Hugging Face model that is given by its configuration, beyond the step's options.
struct HubOptions {
  bool gradient_checkpointing = false;
  int lora_rank = 0;
  std::vector<std::string> lora_targets;  ///< By default PEFT's for the architecture.
  bool qlora = false;                     ///< The frozen weights are in four bits.
  std::string fsdp;                       ///< The cards to shard over: a number, or the name of a dimension.
  int replicas = 1;                       ///< Of all those shards.
  int tensor_parallel = 1;
  int context_parallel = 1;  ///< So many of the cards that shard also split each sequence.
  int cards_per_machine = 8;
  std::string new_tokens;     ///< A number, or the name of a dimension. With it, the model generates.
  std::string revision;       ///< Of a repository: a branch, a tag or a commit.
  std::string images;         ///< In each row: a number, or the name of a dimension.
  std::string image_size;     ///< As `768x1024`, height first.
  bool chunked_loss = false;  ///< The logits of all tokens never exist at once.
};

}  // namespace memcast
