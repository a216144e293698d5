#include "script/recorder/journal.h"

#include <cstdlib>
#include <set>

namespace memcast {
namespace {

const char* variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace

Journal& journal() {
  static auto* instance = new Journal{.log = LogWriter(variable("MEMCAST_LOGS")),
                                      .pace = Pace(std::strtoll(variable("MEMCAST_STEPS"), nullptr, 10))};
  return *instance;
}

void Journal::write_time() {
  static const auto kStart = std::chrono::steady_clock::now();
  if (!takes_times) return;
  log.write(Entry::kTime, {(std::chrono::steady_clock::now() - kStart) / std::chrono::microseconds(1)});
}

void Journal::note_role_of(std::int64_t storage) {
  if (const auto found = unknowns.find(storage); found != unknowns.end())
    loose_bytes -= std::exchange(found->second.loose_bytes, 0);
}

void assume(Confidence confidence, const char* text) {
  const std::int64_t line = journal().source_line();
  locked([&](LogWriter& log) { log.write(Entry::kAssumption, {static_cast<int>(confidence), log.text(text), line}); });
}

void assume_once(Confidence confidence, const char* text) {
  static auto* said = new std::set<std::string, std::less<>>;
  if (const std::scoped_lock lock(journal().mutex); said->contains(text) || !said->emplace(text).second) return;
  assume(confidence, text);
}

}  // namespace memcast
