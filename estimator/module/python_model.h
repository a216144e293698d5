// A module in this process's Python, run eagerly. python/memcast/_engine.py is the other side.
#pragma once

#include "job/setup.h"
#include "step/step_model.h"
#include "support/json.h"

namespace memcast {

/// Does what the request names, and meanwhile calls the `memcast_` functions of python_model.cpp.
using AskPython = void (*)(const char* request, const char* details);

/// Asks Python, and gives its answer. Throws what it raised, as a std::runtime_error.
std::string ask(AskPython python, const char* request, const Json& details = {});

/// Puts the module on the GPU, with inputs of those shapes. `description` is Python's. The arguments must outlive it.
std::unique_ptr<StepModel> upload_module(AskPython python, const Json& description, const std::vector<Input>& inputs,
                                         const StepOptions& options);

}  // namespace memcast
