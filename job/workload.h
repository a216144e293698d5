#pragma once

#include <optional>
#include <string>

#include "job/hub_options.h"
#include "job/input_request.h"
#include "job/options.h"
#include "job/script_options.h"
#include "support/limits.h"

namespace memcast {

/// What is done with a model, whether it is estimated or measured.
struct Workload {
  InputRequest inputs;
  StepOptions step;
  std::optional<Bytes> usable_memory;  ///< What the allocator may take, with nothing subtracted.
  std::string method = "forward";
  Limits limits;
  std::string allocator;  ///< Its settings, as PYTORCH_CUDA_ALLOC_CONF takes them.
  ScriptOptions script;
  HubOptions hub;
};

}  // namespace memcast
