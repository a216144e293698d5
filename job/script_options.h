#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "support/bytes.h"

namespace memcast {

/// What a script may do to the world.
struct Permissions {
  bool writes = false;
  bool network = false;
};

/// When memcast takes the place of a flash_attn that is not installed.
enum class StandIn : std::uint8_t { kIfNeeded, kAlways, kNever };

/// How a job that is a command is run.
struct ScriptOptions {
  Permissions permissions;
  bool runs_all_steps = false;
  bool assumes_steady = false;  ///< The steps that are skipped are like those that run.
  bool runs_all_ranks = false;
  bool enforces_limit = false;  ///< The script gets the out-of-memory errors that the card would give.
  std::optional<int> rank;      ///< The only one to judge.
  std::optional<int> cards;     ///< Of the machine. By default as many as the job asks for.
  std::optional<Bytes> nccl_memory;
  StandIn flash_attn = StandIn::kIfNeeded;
  std::map<std::string, std::string> values;  ///< The text for each {NAME} of the command.
};

}  // namespace memcast
