// Where the script is: in a module call, a backward pass or an optimizer's step. It logs each boundary.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "recording/vocabulary.h"

namespace memcast {

/// These two do nothing, and give false, if the script is to be stopped here.
bool enter_module(std::int64_t module, bool is_training);
bool begin_phase(Phase phase);

/// Whether that was an outermost call.
bool leave_module(std::int64_t module);
void end_phase(Phase phase);

/// A replay of a CUDA graph is a piece of work, as a module call is. Whether the script may go on.
bool end_replay();

/// A loop may have no optimizer, and change its parameters itself after a backward pass. That is a step too, and it
/// lasts until all have changed and other work begins.
void note_gradient(std::int64_t gradient, std::int64_t parameter);
void note_operator_on(std::string_view name, std::span<const std::int64_t> storages);
void end_own_step();

}  // namespace memcast
