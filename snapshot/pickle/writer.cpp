#include "snapshot/pickle/writer.h"

#include "support/text.h"

namespace memcast::pickle {

Writer::Writer() {
  constexpr unsigned kVersion = 4;
  put(Op::kProtocol);
  put(kVersion, 1);
}

void Writer::put(std::uint64_t number, unsigned width) {
  for (unsigned at = 0; at < width; ++at) bytes_ += static_cast<char>(number >> (8 * at));
}

void Writer::number(std::int64_t number) {
  const bool is_short = number == static_cast<std::int32_t>(number);
  put(is_short ? Op::kInt4 : Op::kLong);
  if (!is_short) put(8, 1);
  put(static_cast<std::uint64_t>(number), is_short ? 4 : 8);
}

void Writer::text(std::string_view text) {
  once(std::string("'") += text, [&] {
    const std::string safe = printable(text);
    put(Op::kText4);
    put(safe.size(), 4);
    bytes_ += safe;
  });
}

void Writer::list(const Contents& write_items) {
  put(Op::kEmptyList);
  put(Op::kMark);
  write_items();
  put(Op::kAppends);
}

void Writer::dict(const Contents& write_entries) {
  put(Op::kEmptyDict);
  put(Op::kMark);
  write_entries();
  put(Op::kSetItems);
}

void Writer::once(const std::string& key, const Contents& write_value) {
  if (const auto known = memo_.find(key); known != memo_.end()) {
    const bool is_early = known->second <= UINT8_MAX;
    put(is_early ? Op::kGet1 : Op::kGet4);
    put(known->second, is_early ? 1 : 4);
    return;
  }
  write_value();
  put(Op::kMemoize);
  memo_.emplace(key, memo_.size());
}

std::string Writer::finish() && {
  put(Op::kStop);
  return std::move(bytes_);
}

}  // namespace memcast::pickle
