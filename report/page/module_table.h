#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/page/outline.h"
#include "support/bytes.h"
#include "support/json.h"

namespace memcast {

/// Figures by module, for tree.js. Each row covers its module and all below it.
class ModuleTable {
 public:
  /// Only what is alive at one time may be summed. The figures of calls, added up, can be several times the peak.
  enum class Total : std::uint8_t { kSum, kLargest };

  void add_column(std::string name, Total total) { columns_.push_back({std::move(name), total}); }

  /// To the last column.
  void add(const std::optional<std::string>& module, Bytes bytes, std::string note = "");

  /// Null if no figure belongs to a module.
  [[nodiscard]] Json document(const std::string& title, const std::string& caption, bool is_signed) const;

 private:
  struct Column {
    std::string name;
    Total total = Total::kSum;
  };

  struct Figure {
    std::size_t column = 0;
    Bytes bytes = 0;
  };

  void combine(std::vector<Bytes>& values, Figure figure) const;
  [[nodiscard]] Json row(const Outline& outline, std::size_t count_above) const;
  [[nodiscard]] Json rows(Numbered numbered) const;

  std::vector<Column> columns_;
  std::vector<ModuleItem> items_;
  std::vector<Figure> figures_;  ///< One for each item.
};

}  // namespace memcast
