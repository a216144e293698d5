#include "report/text/table.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace memcast {
namespace {

std::size_t characters(std::string_view text) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xc0U) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

}  // namespace

Table::Table(std::string_view alignment, std::vector<std::string> header) : alignment_(alignment), has_header_(true) {
  add(std::move(header));
}

void Table::add(std::vector<std::string> row) {
  row.resize(alignment_.size());
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::render(std::string_view indent) const {
  if (empty()) return "";
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], characters(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - characters(row[column]), ' ');
      line += alignment_[column] == '>' ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace memcast
