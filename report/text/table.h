#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memcast {

/// Rows of text, for a terminal or a page. Cells are made printable.
class Table {
 public:
  /// `alignment` has a `<` or a `>` for each column.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  /// With a first row that names the columns. It is not rendered alone.
  Table(std::string_view alignment, std::vector<std::string> header);

  void add(std::vector<std::string> row);

  [[nodiscard]] bool empty() const { return rows_.size() == (has_header_ ? 1 : 0); }
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] const std::string& alignment() const { return alignment_; }
  [[nodiscard]] const std::vector<std::vector<std::string>>& rows() const { return rows_; }

  /// In aligned columns.
  [[nodiscard]] std::string render(std::string_view indent = "  ") const;

 private:
  std::string alignment_;
  bool has_header_ = false;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace memcast
