#include "script/recorder/log_writer.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace memcast {
namespace {

constexpr std::size_t kFlushAbove = 4 << 20;

// The file is opened anew each time, since a script may close descriptors that it does not know.
bool put(const std::string& path, const char* mode, const std::string& text) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return false;
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  return std::fclose(file) == 0 && is_written;
}

}  // namespace

void LogWriter::write(Entry entry, std::initializer_list<std::int64_t> numbers, std::span<const std::int64_t> more) {
  pending_ += kEntryNames.at(static_cast<std::size_t>(entry));
  std::array<char, 24> digits{' '};
  for (const std::span<const std::int64_t> part : {std::span(numbers), more}) {
    for (const std::int64_t number : part) {
      pending_.append(digits.data(), std::to_chars(&digits[1], &digits.back(), number).ptr);
    }
  }
  pending_ += '\n';
  if (pending_.size() > kFlushAbove) flush();
}

std::int64_t LogWriter::text(std::string_view text) {
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  pending_ += "text ";
  std::ranges::replace_copy(text, std::back_inserter(pending_), '\n', ' ');
  pending_ += '\n';
  return texts_.emplace(text, std::ssize(texts_)).first->second;
}

void LogWriter::flush() {
  if (path_.empty()) path_ = folder_ + '/' + std::to_string(getpid()) + ".log";
  if (!put(path_, "ae", pending_)) {
    std::perror("memcast cannot write to its temporary folder");
    std::_Exit(EXIT_FAILURE);
  }
  pending_.clear();
}

void LogWriter::show_progress(const std::string& text) const { put(folder_ + "/progress", "we", text); }

}  // namespace memcast
