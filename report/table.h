#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memcast {

/// Aligned columns for a terminal. Cells are made printable.
class Table {
 public:
  /// `alignment` has a `<` or a `>` for each column.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  void add(std::vector<std::string> row);
  [[nodiscard]] std::string render(std::string_view indent = "  ") const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace memcast
