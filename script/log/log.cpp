#include "script/log/log.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "support/text.h"

namespace memcast {

std::int64_t Log::Line::operator[](std::size_t index) const {
  if (index >= numbers.size()) refuse();
  return numbers[index];
}

std::size_t Log::Line::index(std::size_t position, std::size_t count) const {
  if ((*this)[position] < 0 || std::cmp_greater_equal(numbers[position], count)) refuse();
  return static_cast<std::size_t>(numbers[position]);
}

std::pair<std::size_t, std::size_t> Log::Line::storages() const {
  switch (entry) {
    case Entry::kBlock:
    case Entry::kRelease:
    case Entry::kHeld:
    case Entry::kReusable:
    case Entry::kResult:
    case Entry::kShape:
    case Entry::kKeeper:
    case Entry::kCollected:
    case Entry::kRole:
    case Entry::kOutput:
    case Entry::kWorkspace:
      return {0, 1};
    case Entry::kAccumulated:
      return {0, 2};
    case Entry::kOperator:
      return {3, numbers.size()};
    default:
      return {0, 0};
  }
}

Entry Log::parse(std::string_view line, std::vector<std::int64_t>& numbers) {
  const std::string_view name = line.substr(0, line.find(' '));
  const auto* known = std::ranges::find(kEntryNames, name);
  if (known == kEntryNames.end()) refuse();
  const auto entry = static_cast<Entry>(known - kEntryNames.begin());
  for (const char* next = name.end(); entry != Entry::kText && next != line.end();) {
    if (*next != ' ') refuse();
    const auto [rest, error] = std::from_chars(next + 1, line.end(), numbers.emplace_back());
    if (error != std::errc()) refuse();
    next = rest;
  }
  return entry;
}

Log::Log(std::string_view text) {
  numbers_.reserve(static_cast<std::size_t>(std::ranges::count(text, ' ')));  // The lines point into it.
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::size_t first = numbers_.size();
    const Entry entry = parse(line, numbers_);
    if (entry == Entry::kText) {
      texts_.emplace_back(line.substr(std::min(std::string_view("text ").size(), line.size())));
      continue;
    }
    const Line read{entry, std::span(numbers_).subspan(first)};
    if (entry == Entry::kFact) {
      facts_[this->text(read[0])] = this->text(read[1]);
    } else if (entry == Entry::kFrame) {
      stacks_.add({stack(read[0]), this->text(read[1]), static_cast<int>(read.index(2, INT_MAX)), this->text(read[3]),
                   static_cast<Author>(read.index(4, names_of(Author()).size()))});
    } else {
      lines_.push_back(read);
    }
  }
}

bool Log::has(Entry entry) const { return std::ranges::find(lines_, entry, &Line::entry) != lines_.end(); }

const std::string& Log::text(std::int64_t number) const {
  static const std::string kNone;
  if (number < -1 || number >= std::ssize(texts_)) refuse();
  return number < 0 ? kNone : texts_[static_cast<std::size_t>(number)];
}

Stack Log::stack(std::int64_t number) const {
  if (number < -1 || number >= std::ssize(stacks_.frames())) refuse();
  return number < 0 ? Stack() : static_cast<std::size_t>(number);
}

std::string Log::fact(const std::string& name) const {
  const auto found = facts_.find(name);
  return found != facts_.end() ? found->second : "";
}

std::optional<std::int64_t> Log::number(const std::string& fact) const {
  return to_number<std::int64_t>(this->fact(fact));
}

Log Log::rewritten(const std::function<bool(const Line&, std::vector<std::int64_t>&)>& edit) const {
  Log copy("");
  copy.texts_ = texts_;
  copy.stacks_ = stacks_;
  copy.facts_ = facts_;
  copy.numbers_.reserve(numbers_.size());
  std::vector<std::int64_t> numbers;
  for (const Line& line : lines_) {
    numbers.assign(line.numbers.begin(), line.numbers.end());
    if (!edit(line, numbers)) continue;
    copy.numbers_.insert(copy.numbers_.end(), numbers.begin(), numbers.end());
    copy.lines_.push_back({line.entry, std::span(copy.numbers_).last(numbers.size())});
  }
  return copy;
}

void Log::refuse() {
  throw CannotTell("the record of the script's run is damaged",
                   "This is a fault in memcast. Please report it, with the script.");
}

}  // namespace memcast
