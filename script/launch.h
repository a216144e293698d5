// Runs a command with the recorder in its Python, and says why if that gives no record.
#pragma once

#include "recording/recording.h"
#include "script/card_logs.h"
#include "script/warm_start.h"

namespace memcast {

/// A log for each card of each process that is to be judged, and at least one. Throws BadInput or CannotTell.
std::vector<CardLog> run_script(const Script& script, const Job& job, Gpu gpu, WarmStart& warm);

Recording recording_of(const CardLog& of_card, const Script& script, const Job& job);

}  // namespace memcast
