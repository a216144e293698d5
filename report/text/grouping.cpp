#include "report/text/grouping.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "support/text.h"

namespace memcast {
namespace {

using Parts = std::vector<std::string_view>;
using KeyOf = std::function<std::string(const Parts&, Bytes)>;

constexpr std::size_t kMostDepth = 12;

/// `layer` for `layer3`, and nothing for `3`.
std::string_view stem_of(std::string_view part) { return part.substr(0, part.find_last_not_of("0123456789") + 1); }

std::string common_part(const std::vector<Parts>& all, const auto& part_of) {
  const std::string_view first = part_of(all.front());
  if (std::ranges::all_of(all, [&](const Parts& each) { return part_of(each) == first; })) return std::string(first);
  const bool has_one_stem =
      std::ranges::all_of(all, [&](const Parts& each) { return stem_of(part_of(each)) == stem_of(first); });
  return std::string(has_one_stem ? stem_of(first) : "") + '*';
}

std::string stems_of(std::span<const std::string_view> parts) {
  std::string key;
  for (const std::string_view part : parts) (key += stem_of(part)) += '.';
  return key;
}

/// The items of a list count as one. Those that end a path may be any layers, and do so only if they are as large.
std::string key_of_repeats(const Parts& parts, Bytes bytes) {
  std::string key;
  for (const std::string_view part : parts) (key += stem_of(part).empty() ? "" : part) += '.';
  return stem_of(parts.back()).empty() && !parts.back().empty() ? fmt::format("{}{}", key, bytes) : key;
}

class Ranking {
 public:
  Ranking(std::vector<Group> groups, const std::function<Bytes(std::size_t)>& bytes_of) {
    for (Group& group : groups)
      ranked_.emplace_back(static_cast<double>(std::abs(sum_of(group, bytes_of))), std::move(group));
    std::ranges::stable_sort(ranked_, std::greater(), [](const auto& entry) { return entry.first; });
  }

  [[nodiscard]] double share_of_first(std::size_t rows) const {
    double first = 0;
    double all = 0;
    for (std::size_t index = 0; index < ranked_.size(); ++index) {
      first += index < rows ? ranked_[index].first : 0;
      all += ranked_[index].first;
    }
    return all > 0 ? first / all : 1;
  }

  /// With more rows than the goal's if the others would hold most.
  std::vector<Group> cut(std::size_t rows, const std::function<std::string(const Group&)>& name_of) && {
    while (share_of_first(rows) < 0.5) rows += 1 + (rows / 8);
    if (ranked_.size() == rows + 1) ++rows;
    std::vector<Group> groups;
    Group others;
    for (auto& [weight, group] : ranked_) {
      if (groups.size() < rows) {
        groups.push_back({name_of(group), std::move(group.members)});
      } else {
        others.members.insert(others.members.end(), group.members.begin(), group.members.end());
      }
    }
    if (!others.members.empty())
      groups.push_back({count_of(others.members.size(), "other"), std::move(others.members)});
    return groups;
  }

 private:
  std::vector<std::pair<double, Group>> ranked_;
};

Ranking rank_by(std::span<const ModuleShare> shares, const KeyOf& key_of) {
  std::map<std::optional<std::string>, std::size_t> places;
  std::vector<Group> groups;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    const auto& [path, bytes] = shares[index];
    const auto key = path && !path->empty() ? '.' + key_of(split(*path, '.'), bytes) : path;
    const auto [place, is_new] = places.try_emplace(key, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).members.push_back(index);
  }
  return {std::move(groups), [&](std::size_t index) { return shares[index].bytes; }};
}

/// Where numbers alone do not do, paths that start alike count as one, or paths that end alike.
Ranking finest_ranking(std::span<const ModuleShare> shares, Goal goal) {
  const auto reaches_goal = [&](const Ranking& each) { return each.share_of_first(goal.rows) >= goal.share; };
  if (Ranking repeats = rank_by(shares, key_of_repeats); reaches_goal(repeats)) return repeats;
  Ranking best = rank_by(shares, [](const Parts& parts, Bytes /*bytes*/) { return stems_of(parts); });
  if (reaches_goal(best)) return best;
  for (std::size_t depth = kMostDepth; depth > 0; --depth) {
    for (const bool is_from_start : {true, false}) {
      Ranking coarser = rank_by(shares, [&](const Parts& parts, Bytes /*bytes*/) {
        const std::size_t count = std::min(depth, parts.size());
        return stems_of(is_from_start ? std::span(parts).first(count) : std::span(parts).last(count));
      });
      const bool is_finer = !reaches_goal(best) || coarser.share_of_first(1) < best.share_of_first(1);
      if (reaches_goal(coarser) && is_finer) best = std::move(coarser);
    }
  }
  return best;
}

}  // namespace

std::string common_pattern(std::span<const std::string> paths) {
  std::vector<Parts> all;
  for (const std::string& path : paths) all.push_back(split(path, '.'));
  const auto [shortest, longest] = std::ranges::minmax(all, {}, &Parts::size);
  const auto from_start = [&](std::size_t at) { return common_part(all, [&](const Parts& each) { return each[at]; }); };
  const auto from_end = [&](std::size_t at) {
    return common_part(all, [&](const Parts& each) { return each[each.size() - 1 - at]; });
  };
  std::vector<std::string> pattern;
  if (shortest.size() == longest.size()) {
    for (std::size_t at = 0; at < shortest.size(); ++at) pattern.push_back(from_start(at));
  } else {
    const auto is_shared = [&](std::size_t at) {
      return std::ranges::all_of(all, [&](const Parts& each) { return stem_of(each[at]) == stem_of(all[0][at]); });
    };
    while (pattern.size() < shortest.size() && is_shared(pattern.size())) pattern.push_back(from_start(pattern.size()));
    std::size_t tail = 0;
    while (pattern.size() + tail < shortest.size() && from_end(tail) != "*") ++tail;
    pattern.emplace_back("*");
    while (tail-- > 0) pattern.push_back(from_end(tail));
  }
  // As in a shell, a star also matches dots.
  const auto repeats =
      std::ranges::unique(pattern, [](const auto& one, const auto& next) { return one == "*" && next == "*"; });
  pattern.erase(repeats.begin(), repeats.end());
  return fmt::to_string(fmt::join(pattern, "."));
}

std::vector<Group> group_modules(std::span<const ModuleShare> shares, Goal goal) {
  return finest_ranking(shares, goal).cut(goal.rows, [&](const Group& group) {
    if (group.members.size() == 1) return owner_label(shares[group.members.front()].owner);
    std::vector<std::string> paths;
    paths.reserve(group.members.size());
    for (const std::size_t index : group.members) paths.push_back(owner_label(shares[index].owner));
    return fmt::format("{} ×{}", common_pattern(paths), paths.size());
  });
}

std::vector<Group> first_and_others(std::span<const std::string> names, std::span<const Bytes> bytes, Goal goal) {
  std::vector<Group> groups;
  groups.reserve(names.size());
  for (std::size_t index = 0; index < names.size(); ++index) groups.push_back({names[index], {index}});
  return Ranking(std::move(groups), [&](std::size_t index) { return bytes[index]; }).cut(goal.rows, &Group::name);
}

Bytes sum_of(const Group& group, const std::function<Bytes(std::size_t)>& figure_of) {
  Bytes sum = 0;
  for (const std::size_t index : group.members)
    sum = std::clamp(sum + std::clamp(figure_of(index), -kMostBytes, kMostBytes), -kMostBytes, kMostBytes);
  return sum;
}

}  // namespace memcast
