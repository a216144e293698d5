#include "snapshot/pickle/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "snapshot/pickle/opcodes.h"
#include "support/errors.h"

namespace memcast::pickle {

using enum Value::Type;

/// A container is taken as it is when it goes into another. So none can hold itself.
class Machine {
 public:
  Machine(std::istream& in, std::string_view origin, Document& document)
      : in_(*in.rdbuf()), origin_(origin), document_(document) {
    document_.containers_.emplace_back();
    is_shared_.push_back(true);
  }

  Value run() && {
    for (auto op = static_cast<Op>(byte()); op != Op::kStop; op = static_cast<Op>(byte())) step(op);
    return top().value;
  }

 private:
  struct Slot {
    Value value;
    std::optional<std::size_t> memo;
    bool is_own = false;  ///< It was made here, and not recalled.
  };

  [[noreturn]] void refuse(std::string_view fault) const {
    throw BadInput(fmt::format("{} {}", origin_, fault),
                   "Give the whole file that torch.cuda.memory._dump_snapshot wrote.");
  }

  unsigned byte() {
    const int read = in_.sbumpc();
    if (read == std::char_traits<char>::eof()) refuse("is cut short");
    return static_cast<unsigned>(read);
  }

  std::uint64_t unsigned_of(unsigned width) {
    std::uint64_t number = 0;
    for (unsigned at = 0; at < width; ++at) number |= std::uint64_t{byte()} << (8 * at);
    return number;
  }

  /// One that is too large for any size or address is nothing.
  Value signed_of(unsigned width) {
    constexpr std::int64_t kMost = (std::int64_t{1} << 59U) - 1;
    if (width == 0) return {kNumber, 0};
    const unsigned spare = 64 - (8 * std::min(width, 8U));
    const auto number =
        static_cast<std::int64_t>(unsigned_of(std::min(width, 8U)) << spare) >> spare;  // NOLINT(hicpp-signed-bitwise)
    for (unsigned at = 8; at < width; ++at) byte();
    return width > 8 || number > kMost || number < -kMost ? Value() : Value{kNumber, number};
  }

  /// The length is not trusted: memory is taken only for the bytes that come.
  Value text_of(std::uint64_t length) {
    std::string text;
    while (text.size() < length) text += static_cast<char>(byte());
    if (const auto known = texts_.find(text); known != texts_.end()) return {kText, known->second};
    const std::int64_t place = std::ssize(document_.texts_);
    texts_.emplace(document_.texts_.emplace_back(std::move(text)), place);
    return {kText, place};
  }

  Slot& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) refuse("is damaged");
    return stack_.back();
  }

  void push(Value value) { stack_.push_back({value, std::nullopt}); }

  void take(std::size_t count) {
    if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) refuse("is damaged");
    taken_.clear();
    for (const Slot& slot : std::span(stack_).last(count)) taken_.push_back(slot.value);
    stack_.resize(stack_.size() - count);
  }

  void take_to_mark() {
    if (marks_.empty()) refuse("is damaged");
    take(stack_.size() - marks_.back());
    marks_.pop_back();
  }

  std::int64_t add_container(std::vector<Value> items, bool is_shared) {
    document_.containers_.push_back(std::move(items));
    is_shared_.push_back(is_shared);
    return std::ssize(document_.containers_) - 1;
  }

  std::int64_t share_taken() {
    std::uint64_t hash = 0;
    for (const Value item : taken_) {
      hash =
          (hash + static_cast<std::uint64_t>(item.payload()) + static_cast<unsigned>(item.type())) * 0x9e3779b97f4a7c15;
    }
    const auto [known, is_new] = shared_.try_emplace(hash ^ (hash >> 32U));
    if (is_new || document_.containers_[static_cast<std::size_t>(known->second)] != taken_)
      known->second = add_container(taken_, true);
    return known->second;
  }

  void add_taken(Value::Type type) {
    Slot& slot = top();
    if (slot.value.type() != type || (type == kDict && taken_.size() % 2 != 0)) refuse("is damaged");
    const auto place = static_cast<std::size_t>(slot.value.payload());
    if (place == 0) {
      slot.value = {type, share_taken()};
    } else {
      // Python fills a container before it refers to it again. Any other file could make each item cost a copy.
      if (!slot.is_own) refuse("adds to a list that it has finished");
      if (is_shared_[place]) slot.value = {type, add_container(document_.containers_[place], false)};
      std::vector<Value>& items = document_.containers_[static_cast<std::size_t>(slot.value.payload())];
      items.insert(items.end(), taken_.begin(), taken_.end());
    }
    if (slot.memo) memo_[*slot.memo] = slot.value;
  }

  void push_tuple() { push({kList, share_taken()}); }

  void remember(std::uint64_t place) {
    if (place > memo_.size() + 1) refuse("is damaged");  // Python 2 counts from 1.
    memo_.resize(std::max<std::size_t>(memo_.size(), place + 1));
    memo_[place] = top().value;
    top().memo = place;
  }

  void recall(std::uint64_t place) {
    if (place >= memo_.size()) refuse("is damaged");
    push(memo_[place]);
  }

  void step(Op op) {
    switch (op) {
      case Op::kGet1:
        recall(byte());
        break;
      case Op::kGet4:
        recall(unsigned_of(4));
        break;
      case Op::kMemoize:
        remember(memo_.size());
        break;
      case Op::kPut1:
        remember(byte());
        break;
      case Op::kPut4:
        remember(unsigned_of(4));
        break;
      case Op::kMark:
        marks_.push_back(stack_.size());
        break;
      case Op::kProtocol:
        byte();
        break;
      case Op::kFrame:
        unsigned_of(8);
        break;
      case Op::kFloat:
        unsigned_of(8);
        push({});
        break;
      case Op::kNone:
        push({});
        break;
      case Op::kTrue:
      case Op::kFalse:
        push({kNumber, op == Op::kTrue ? 1 : 0});
        break;
      case Op::kInt1:
        push({kNumber, byte()});
        break;
      case Op::kInt2:
        push({kNumber, static_cast<std::int64_t>(unsigned_of(2))});
        break;
      case Op::kInt4:
        push(signed_of(4));
        break;
      case Op::kLong:
        push(signed_of(byte()));
        break;
      case Op::kText1:
      case Op::kBytes1:
        push(text_of(byte()));
        break;
      case Op::kText4:
      case Op::kBytes4:
        push(text_of(unsigned_of(4)));
        break;
      case Op::kEmptyList:
      case Op::kEmptyTuple:
      case Op::kEmptySet:
        stack_.push_back({{kList, 0}, std::nullopt, true});
        break;
      case Op::kEmptyDict:
        stack_.push_back({{kDict, 0}, std::nullopt, true});
        break;
      case Op::kAppend:
        take(1);
        add_taken(kList);
        break;
      case Op::kAppends:
      case Op::kAddItems:
        take_to_mark();
        add_taken(kList);
        break;
      case Op::kSetItem:
        take(2);
        add_taken(kDict);
        break;
      case Op::kSetItems:
        take_to_mark();
        add_taken(kDict);
        break;
      case Op::kTuple:
        take_to_mark();
        push_tuple();
        break;
      case Op::kTuple1:
      case Op::kTuple2:
      case Op::kTuple3:
        take(1 + static_cast<std::size_t>(op) - static_cast<std::size_t>(Op::kTuple1));
        push_tuple();
        break;
      case Op::kGlobal:
      case Op::kStackGlobal:
        refuse("names Python code, so it is no snapshot. memcast reads only plain data");
      default:
        refuse("is damaged, or is not a snapshot");
    }
  }

  std::streambuf& in_;
  std::string_view origin_;
  Document& document_;
  std::vector<Slot> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value> taken_;
  std::deque<Value> memo_;
  std::unordered_map<std::string_view, std::int64_t> texts_;
  std::unordered_map<std::uint64_t, std::int64_t> shared_;  ///< The latest container with each hash.
  std::vector<bool> is_shared_;                             ///< By container.
};

Document::Document(std::istream& in, std::string_view origin) {
  root_ = Machine(in, origin, *this).run();
}  // NOLINT(*-prefer-member-initializer): it fills the other members.

std::string_view Document::text(Value value) const {
  return value.type() == kText ? texts_[static_cast<std::size_t>(value.payload())] : std::string_view();
}

std::span<const Value> Document::items(Value list) const {
  return containers_[list.type() == kList ? static_cast<std::size_t>(list.payload()) : 0];
}

Value Document::at(Value dict, std::string_view key) const {
  const std::vector<Value>& entries = containers_[dict.type() == kDict ? static_cast<std::size_t>(dict.payload()) : 0];
  for (std::size_t index = 0; index < entries.size(); index += 2) {
    if (text(entries[index]) == key) return entries[index + 1];
  }
  return {};
}

}  // namespace memcast::pickle
