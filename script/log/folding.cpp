#include "script/log/folding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "recording/vocabulary.h"
#include "script/log/log.h"

namespace memcast {
namespace {

/// How many of a line's numbers tell what it does. The rest are times, or number autograd's nodes.
std::size_t telling_numbers(const Log::Line& line) {
  using enum Entry;
  std::size_t most = line.numbers.size();
  if (line.entry == kTime || line.entry == kPassesBack) most = 0;
  if (line.entry == kReturn || line.entry == kNode || line.entry == kLeave) most = 1;
  if (line.entry == kEnter) most = 3;
  return std::min(most, line.numbers.size());
}

/// The lines from the end of one optimizer's step to that of the next.
struct Stretch {
  std::int64_t first_storage = 0;
  std::int64_t first_recent_storage = 0;  ///< Of the stretch before.
  std::string text;
  std::vector<std::int64_t> gist;  ///< With recent storages counted from its own first.
  std::int64_t allocations = 0;
  std::int64_t releases = 0;
  bool has_backward = false;
  bool is_unique = false;  ///< It numbers something, or states something of the run.

  /// Then what it leaves alive can stand for what the other left.
  [[nodiscard]] bool repeats(const Stretch& other) const {
    return !is_unique && allocations == releases && gist == other.gist;
  }
};

class Folder {
 public:
  explicit Folder(std::size_t operators_in_full) : operators_in_full_(operators_in_full) {}

  void add(const std::string& text) {
    numbers_.clear();
    const Entry entry = Log::parse(text, numbers_);
    const Log::Line line{entry, numbers_};
    note_gist(line);
    if (renumber(line)) {
      fmt::format_to(std::back_inserter(now_.text), "{} {}\n", text.substr(0, text.find(' ')),
                     fmt::join(numbers_, " "));
    } else {
      (now_.text += text) += '\n';
    }
    follow(line);
  }

  std::string finish() && {
    flush_kept();
    return std::move(folded_ += now_.text);
  }

 private:
  void note_gist(const Log::Line& line) {
    const auto [first, end] = line.storages();
    now_.gist.push_back(static_cast<std::int64_t>(line.entry));
    for (std::size_t at = 0; at < telling_numbers(line); ++at) {
      const bool is_recent = first <= at && at < end && line[at] >= now_.first_recent_storage;
      now_.gist.insert(now_.gist.end(), {is_recent ? 1 : 0, line[at] - (is_recent ? now_.first_storage : 0)});
    }
  }

  /// Whether a number has changed.
  bool renumber(const Log::Line& line) {
    const auto [first, end] = line.storages();
    bool has_changed = false;
    for (std::size_t at = first; at < std::min(end, numbers_.size()); ++at) {
      const auto later = left_out_.upper_bound(numbers_[at]);
      if (later == left_out_.begin()) continue;
      numbers_[at] -= std::prev(later)->second;
      has_changed = true;
    }
    return has_changed;
  }

  void follow(const Log::Line& line) {
    using enum Entry;
    const auto is_one_of = [&](std::initializer_list<Entry> entries) {
      return std::ranges::find(entries, line.entry) != entries.end();
    };
    now_.allocations += line.entry == kAllocate ? 1 : 0;
    now_.releases += line.entry == kRelease ? 1 : 0;
    now_.is_unique =
        now_.is_unique || is_one_of({kText, kFrame, kTree, kModule, kFact, kSkipped, kRepeated, kOutOfMemory});
    operators_in_full_ -= line.entry == kOperator && operators_in_full_ > 0 ? 1 : 0;
    depth_ += static_cast<int>(is_one_of({kEnter, kBegin})) - static_cast<int>(is_one_of({kLeave, kEnd}));
    if (line.entry != kEnd) return;
    now_.has_backward = now_.has_backward || line[0] == static_cast<int>(Phase::kBackward);
    if (depth_ == 0 && now_.has_backward && line[0] == static_cast<int>(Phase::kOptimizer)) end_stretch();
  }

  void end_stretch() {
    Stretch ended = std::exchange(now_, {now_.first_storage + now_.allocations, now_.first_storage});
    if (operators_in_full_ > 0 || !ended.repeats(kept_)) {
      flush_kept();
      kept_ = std::move(ended);
      return;
    }
    ++repeats_;
    const std::int64_t before = left_out_.empty() ? 0 : left_out_.rbegin()->second;
    left_out_[ended.first_storage] = before + ended.allocations;
  }

  void flush_kept() {
    if (repeats_ > 0) folded_ += fmt::format("repeated {}\n", std::exchange(repeats_, 0));
    folded_ += kept_.text;
  }

  std::size_t operators_in_full_;
  std::string folded_;
  Stretch kept_;
  Stretch now_;
  std::int64_t repeats_ = 0;
  std::int64_t depth_ = 0;
  std::map<std::int64_t, std::int64_t> left_out_;  ///< How many storages in all, from each of these numbers on.
  std::vector<std::int64_t> numbers_;
};

}  // namespace

std::string fold_repeated_steps(std::istream& log, std::size_t operators_in_full) {
  Folder folder(operators_in_full);
  for (std::string line; std::getline(log, line) && !log.eof();) {
    if (!line.empty()) folder.add(line);
  }
  return std::move(folder).finish();
}

}  // namespace memcast
