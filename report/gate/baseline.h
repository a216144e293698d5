// The committed figures that a gate holds a job against. docs/reference/json.md has the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "report/profile/profile.h"

namespace memcast {

struct BaselineEntry {
  Setup setup;
  Bytes allocated = 0;
  Bytes reserved = 0;
  Bytes device = 0;
  std::vector<ModuleShare> modules;         ///< What is alive at the peak, by path.
  std::vector<Share<Category>> categories;  ///< The same by category. An older file has none.
  std::optional<std::int64_t> kv_tokens;    ///< Of a server.
};

using Baseline = std::map<std::string, BaselineEntry>;  ///< By the job's name.

BaselineEntry baseline_entry(const Profile& profile);

/// Throws BadInput.
Baseline read_baseline(const std::filesystem::path& file);

/// The same figures give the same bytes.
std::string render_baseline(const Baseline& baseline);

}  // namespace memcast
