#include "report/text/peak_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "report/text/grouping.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr std::string_view kOf = " of ";

Table shares_table(const std::vector<Group>& groups, const std::function<Bytes(std::size_t)>& bytes_of, Bytes whole) {
  Table table("<>>");
  for (const Group& group : groups) {
    const Bytes bytes = sum_of(group, bytes_of);
    table.add({group.name, format_bytes(bytes), format_share(bytes, whole)});
  }
  return table;
}

/// A library's line without its inner folders, which would make a table too wide.
std::string in_short(SourceLines lines) {
  std::string& path = lines.library_source;
  if (const std::size_t first = path.find('/'); first != path.rfind('/'))
    path.replace(first + 1, path.rfind('/') - first - 1, "…");
  return describe(lines);
}

/// What is said of several tensors, such as `saved for MulBackward0 of layers.*.mlp`.
class Phrase {
 public:
  void add(const std::string& words, const std::optional<std::string>& module) {
    if (std::ranges::find(words_, words) == words_.end()) words_.push_back(words);
    if (module) modules_.push_back(module_label(*module));
  }

  [[nodiscard]] std::string modules() const { return modules_.empty() ? "" : common_pattern(modules_); }

  [[nodiscard]] std::string text(bool with_modules) const {
    const std::string words = words_.front() + (words_.size() > 1 ? ", …" : "");
    return with_modules && !modules_.empty() && modules() != "*" ? fmt::format("{}{}{}", words, kOf, modules()) : words;
  }

 private:
  std::vector<std::string> words_;
  std::vector<std::string> modules_;
};

struct TensorKind {
  const LiveTensor* first = nullptr;
  std::size_t count = 0;
  Bytes bytes = 0;
  Phrase made_by;
  Phrase kept_by;

  void add(const LiveTensor& tensor) {
    if (count++ == 0) first = &tensor;
    bytes += tensor.bytes;
    made_by.add(tensor.made_by, tensor.module);
    const std::size_t of = tensor.kept_by.rfind(kOf);
    if (of == std::string::npos || tensor.kept_by.starts_with("scratch")) {
      kept_by.add(tensor.kept_by, std::nullopt);
    } else {
      kept_by.add(tensor.kept_by.substr(0, of), tensor.kept_by.substr(of + kOf.size()));
    }
  }
};

std::vector<TensorKind> kinds_of(std::span<const LiveTensor> tensors) {
  const auto key_of = [](const LiveTensor& each) {
    // Without a line, the operator tells what they are. Without a shape, the size does.
    return std::tuple(each.category, each.shape, each.dtype, each.dtype.empty() ? each.bytes : 0, each.source,
                      each.library_source, each.phase == Phase::kBackward, each.cause,
                      each.source.empty() ? each.made_by : "");
  };
  std::map<decltype(key_of(LiveTensor())), std::size_t> places;
  std::vector<TensorKind> kinds;
  for (const LiveTensor& tensor : tensors) {
    const auto [place, is_new] = places.try_emplace(key_of(tensor), kinds.size());
    (is_new ? kinds.emplace_back() : kinds[place->second]).add(tensor);
  }
  std::ranges::stable_sort(kinds, std::greater(), &TensorKind::bytes);
  return kinds;
}

std::string wrapped(std::string_view text, const std::string& indent) {
  constexpr std::size_t kMostColumns = 110;
  const std::string safe = printable(text);
  std::string lines;
  std::string line = indent;
  for (const std::string_view word : split(safe, ' ')) {
    if (line != indent && line.size() + 1 + word.size() > kMostColumns) lines += std::exchange(line, indent) + '\n';
    (line += line == indent ? "" : " ") += word;
  }
  return lines + line + '\n';
}

std::string place_of(const Finding& finding) {
  return finding.source.empty() ? "" : describe(SourceLines{finding.source, finding.library_source});
}

}  // namespace

Table categories_table(const Profile& profile) {
  Table table("<>>");
  for (const auto& [category, bytes] : peak_by_category(profile))
    table.add({std::string(name_of(category)), format_bytes(bytes), format_share(bytes, profile.peak.allocated)});
  return table;
}

Table modules_table(const Profile& profile) {
  std::vector<ModuleShare> shares = peak_by_module(profile);
  if (shares.size() == 1 && !shares.front().owner) shares.clear();
  return shares_table(
      group_modules(shares, kOverview), [&](std::size_t index) { return shares[index].bytes; }, profile.peak.allocated);
}

Table lines_table(const Profile& profile) {
  std::vector<std::string> names;
  std::vector<Bytes> sizes;
  const auto shares = peak_by_line(profile);
  if (std::ranges::all_of(shares, [](const auto& share) { return share.owner.source.empty(); })) return Table("<");
  for (const auto& [lines, bytes] : shares) {
    names.push_back(in_short(lines));
    sizes.push_back(bytes);
  }
  return shares_table(
      first_and_others(names, sizes, kAccount), [&](std::size_t index) { return sizes[index]; },
      profile.peak.allocated);
}

Table tensors_table(std::span<const LiveTensor> tensors, std::size_t most) {
  const bool has_lines = std::ranges::any_of(tensors, [](const LiveTensor& tensor) { return !tensor.source.empty(); });
  const bool has_shapes = std::ranges::any_of(tensors, [](const LiveTensor& tensor) { return !tensor.dtype.empty(); });
  const auto cut = [&](std::vector<std::string> cells) { return cells.resize(has_lines ? 6 : 5), cells; };
  Table table(has_lines ? ">><<<<" : ">><<<",
              cut({"size", "count", has_shapes ? "shape" : "each", "made by", "why it is alive", "line"}));
  for (const TensorKind& kind : kinds_of(tensors) | std::views::take(most)) {
    const LiveTensor& first = *kind.first;
    table.add(cut({format_bytes(kind.bytes), std::to_string(kind.count),
                   first.dtype.empty() ? format_bytes(first.bytes) : format_tensor(first.shape, first.dtype),
                   kind.made_by.text(true), kind.kept_by.text(kind.kept_by.modules() != kind.made_by.modules()),
                   first.source.empty() ? "" : in_short({first.source, first.library_source})}));
  }
  return table;
}

Table heaviest_modules_table(const Profile& profile) {
  std::vector<ModuleShare> weights;
  weights.reserve(profile.modules.size());
  for (const ModuleFigures& row : profile.modules)
    weights.push_back({row.module, row.fwd_out + row.fwd_tmp + row.fwd_scratch + row.bwd_out + row.bwd_tmp});
  Table table("<<>>>>>", {"module", "type", "fwd_out", "fwd_tmp", "fwd_scratch", "bwd_out", "bwd_tmp"});
  for (const Group& group : group_modules(weights, kOverview)) {
    std::set<std::string> types;
    for (const std::size_t index : group.members) {
      const ModuleFigures& row = profile.modules[index];
      types.insert(row.is_leaf ? row.type : row.type + ", own operators");
    }
    const int call = group.members.size() == 1 ? profile.modules[group.members.front()].call : 0;
    std::vector<std::string> cells{group.name + (call > 0 ? fmt::format(" (call {})", call) : ""),
                                   types.size() == 1 ? *types.begin() : ""};
    for (const auto& named : kModuleFigures)
      cells.push_back(format_bytes(sum_of(group, [&](std::size_t at) { return profile.modules[at].*named.second; })));
    table.add(std::move(cells));
  }
  return table;
}

std::string describe_findings(std::span<const Finding> findings, std::string_view indent) {
  const std::string deeper = std::string(indent) + "  ";
  std::string text;
  for (const Finding& finding : findings) {
    const std::string place = place_of(finding);
    text +=
        fmt::format("{}{}{}\n", indent, format_bytes(finding.bytes), place.empty() ? "" : " at " + printable(place));
    text += wrapped(finding.text, deeper) + wrapped("Fix: " + finding.fix, deeper);
  }
  return text;
}

Table findings_table(std::span<const Finding> findings) {
  Table table("><<<", {"size", "line", "cause", "fix"});
  for (const Finding& finding : findings)
    table.add({format_bytes(finding.bytes), place_of(finding), finding.text, finding.fix});
  return table;
}

}  // namespace memcast
