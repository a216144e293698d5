#include "report/gate/baseline.h"

#include "report/profile/json.h"
#include "support/errors.h"

namespace memcast {

constexpr int kBaselineVersion = 1;

// NOLINTNEXTLINE(misc-use-anonymous-namespace): JsonWriter and JsonReader find it by its argument.
static void fields(auto& io, Is<BaselineEntry> auto& entry) {
  io.required("setup", entry.setup);
  io.required("allocated_bytes", entry.allocated);
  io.required("reserved_bytes", entry.reserved);
  io.required("device_bytes", entry.device);
  io.sparse("kv_tokens", entry.kv_tokens);
  io.optional("peak_by_category", entry.categories);
  io.required("peak_by_module", entry.modules);
}

BaselineEntry baseline_entry(const Profile& profile) {
  BaselineEntry entry{profile.setup,         profile.peak.allocated,  profile.peak.reserved,
                      profile.peak.device(), peak_by_module(profile), peak_by_category(profile)};
  if (profile.serving) entry.kv_tokens = profile.serving->kv_tokens;
  std::ranges::sort(entry.categories, {}, &Share<Category>::owner);
  std::ranges::sort(entry.modules, {}, &ModuleShare::owner);
  return entry;
}

Baseline read_baseline(const std::filesystem::path& file) {
  const Json document = read_json_file(file);
  require_schema(document, kBaselineVersion, file.string(), "a baseline");
  if (document.value("kind", Json()) != "baseline" || !document.value("jobs", Json()).is_object()) {
    throw BadInput(fmt::format("{} is not a baseline", file.string()), "Check that it is the right file.");
  }
  Baseline baseline;
  JsonReader(document, file.string()).group("jobs", [&](const JsonReader& jobs) {
    for (const auto& job : document.at("jobs").items()) jobs.required(job.key(), baseline[job.key()]);
  });
  return baseline;
}

std::string render_baseline(const Baseline& baseline) {
  Json jobs = Json::object();
  for (const auto& [name, entry] : baseline) jobs[name] = JsonWriter::write(entry);
  return format_json({{"schema_version", kBaselineVersion}, {"kind", "baseline"}, {"jobs", jobs}}, 4);
}

}  // namespace memcast
