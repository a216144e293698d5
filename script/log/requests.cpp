#include "script/log/requests.h"

#include <set>
#include <utility>

namespace memcast {
namespace {

constexpr Bytes kLeastGathered = 32;

class RequestReader {
 public:
  explicit RequestReader(const Log& log) : log_(log) {}

  Requests read() && {
    for (const Log::Line& line : log_.lines()) {
      if (line.entry == Entry::kWorkspace) workspaces_.insert(line[0]);
    }
    for (const Log::Line& line : log_.lines()) follow(line);
    end_operator("");
    return std::move(found_);
  }

 private:
  void follow(const Log::Line& line) {
    has_escape_ = has_escape_ || line.entry == Entry::kEscape;
    if (line.entry == Entry::kSkipped) note_skip(line);
    if (line.entry == Entry::kLoading) is_loading_ = line[0] != 0;
    if (line.entry == Entry::kAllocate) allocate(static_cast<Bytes>(line.index(0, kMostBytes >> 12U)));
    if (line.entry == Entry::kRelease) live_ -= std::exchange(sizes_[line.index(0, sizes_.size())], 0);
    if (line.entry == Entry::kReturn) end_operator(log_.stacks().line_of(log_.stack(line[0])));
    if (line.entry != Entry::kOperator) return;
    end_operator("");
    is_upload_ = line[2] != 0 && line.numbers.size() == 3;
  }

  void note_skip(const Log::Line& line) {
    constexpr double kFactorOfUnknown = 1e4;
    has_skipped_ = true;
    has_kept_on_gpu_ = has_kept_on_gpu_ || line[2] != 0;
    const auto turns_run = static_cast<double>(std::max<std::int64_t>(line[5], 1));
    const double factor = line[0] == 0 ? kFactorOfUnknown : 1 + (static_cast<double>(line[6]) / turns_run);
    if (factor > found_.widest_skip.factor) found_.widest_skip = {factor, turns_run};
  }

  void allocate(Bytes bytes) {
    // No other request comes while a workspace lives.
    if (!workspaces_.contains(std::ssize(sizes_))) found_.most_needed = std::max(found_.most_needed, live_ + bytes);
    sizes_.push_back(bytes);
    of_operator_.push_back(bytes);
    live_ += bytes;
    if (live_ > kMostBytes) Log::refuse();
    if (live_ > found_.most_live) std::tie(found_.most_live, has_raised_peak_) = std::pair(live_, true);
  }

  void end_operator(const std::string& source) {
    const bool may_gather = (std::exchange(is_upload_, false) || has_kept_on_gpu_) && has_skipped_ && !is_loading_;
    for (const Bytes bytes : std::exchange(of_operator_, {})) {
      found_.kinds.try_emplace({source, bytes},
                               Requests::Kind{source, has_escape_, may_gather && bytes >= kLeastGathered});
    }
    if (std::exchange(has_raised_peak_, false)) found_.at_peak = {source, has_escape_};
  }

  const Log& log_;
  Requests found_;
  std::vector<Bytes> sizes_;  ///< By storage.
  std::set<std::int64_t> workspaces_;
  std::vector<Bytes> of_operator_;
  Bytes live_ = 0;
  bool has_escape_ = false;
  bool has_skipped_ = false;
  bool has_kept_on_gpu_ = false;
  bool has_raised_peak_ = false;
  bool is_loading_ = false;
  bool is_upload_ = false;
};

}  // namespace

Requests requests_in(const Log& log) { return RequestReader(log).read(); }

}  // namespace memcast
