// Runs a command with the recorder in its Python, and says why if that gives no record.
#pragma once

#include <filesystem>

#include "estimator/command/seating.h"
#include "estimator/search/job.h"
#include "recording/recording.h"

namespace memcast {

struct Script {
  std::vector<std::string> words;
  std::filesystem::path folder;  ///< To start in, unless it is empty.
  std::string title;             ///< For the progress line, in place of the words.
};

enum class Gpu : std::uint8_t { kNull, kMachines };

/// A log for each card of each process that is to be judged, and at least one. Throws BadInput or CannotTell.
std::vector<CardLog> run_script(const Script& script, const Job& job, Gpu gpu);

Recording recording_of(const CardLog& of_card, const Script& script, const Job& job);

}  // namespace memcast
