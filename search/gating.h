// The gate's policy: which jobs are judged against which baseline entries, when a baseline is written, and what would
// accept a failure. docs/gate.md gives the rules.
#pragma once

#include <functional>
#include <memory>

#include "report/gate/gate.h"
#include "search/source.h"

namespace memcast {

struct GateEntry {
  std::string name;
  bool is_name_given = true;                      ///< Otherwise it is that of its file.
  std::function<std::unique_ptr<Source>()> open;  ///< Throws BadInput or CannotTell.
  Job job;
  GateRules rules;
};

struct GateRequest {
  std::vector<GateEntry> entries;
  std::string config;    ///< The file that they are from, if any.
  std::string baseline;  ///< Its file, if any.
  bool update = false;
  bool prune = false;

  /// The user's command without its outputs, and with these words in place of the same options.
  std::function<std::string(const std::vector<std::string>&)> command_with;
};

/// Throws BadInput, except for one job among those of a configuration.
GateReport run_gate(GateRequest request);

}  // namespace memcast
