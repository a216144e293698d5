// What the rules that name causes have to go on, and what each gives back.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "recording/lives.h"
#include "report/profile/profile.h"

namespace memcast {

/// A storage that is alive at the peak.
struct Alive {
  std::size_t storage = 0;
  LiveTensor tensor;
};

using Suspects = std::vector<Alive*>;

/// A finding that is not yet known to be worth telling. Its size and its line are those of its tensors, unless stated.
struct Lead {
  Finding finding;
  Suspects tensors;
};

class Evidence {
 public:
  Evidence(const Recording& recording, std::span<Alive> alive, std::size_t peak_event);

  /// The tensors that no finding counts yet, and that pass the test. The largest come first.
  [[nodiscard]] Suspects select(const std::function<bool(const Alive&)>& test) const;

  /// The same among the tensors that forward, backward and the script's own lines make.
  [[nodiscard]] Suspects select_working(const std::function<bool(std::size_t)>& test) const;

  [[nodiscard]] const Storage& storage(std::size_t id) const { return run.flow().storages()[id]; }
  [[nodiscard]] std::span<const Alive> all() const { return alive_; }
  [[nodiscard]] const Position& position_at_peak() const { return run.position_at(peak_event); }

  /// No operator reads it from the peak on.
  [[nodiscard]] bool is_idle(std::size_t id) const;
  [[nodiscard]] bool is_saved_for_backward(std::size_t id) const;

  /// Whether they have as many elements. Where there are no shapes, one may be of half the other's precision.
  [[nodiscard]] bool are_of_one_size(std::size_t one, std::size_t other) const;

  /// A number that all storages share which one operator on one line made, in one module.
  [[nodiscard]] std::size_t site_of(std::size_t id) const { return sites_[id]; }
  [[nodiscard]] std::span<const std::size_t> storages_of(std::size_t site) const { return by_site_[site]; }
  [[nodiscard]] std::size_t site_count() const { return by_site_.size(); }

  /// `8x128:float32`, or the size where there is no shape.
  [[nodiscard]] std::string describe(std::size_t id) const;

  /// What keeps it alive, or nothing.
  [[nodiscard]] std::string describe_keeper(std::size_t id) const;

  const Recording& run;          // NOLINT(*-non-private-member-variables-in-classes): these three never change.
  const Lives lives;             // NOLINT(*-non-private-member-variables-in-classes)
  const std::size_t peak_event;  // NOLINT(*-non-private-member-variables-in-classes)

 private:
  std::span<Alive> alive_;
  std::vector<std::size_t> sites_;
  std::vector<std::vector<std::size_t>> by_site_;
};

Bytes bytes_of(const Suspects& tensors);

/// `a and b`: the two most weighty of the texts that the tensors have, apart from the empty one.
std::string foremost(const Suspects& tensors, const std::function<std::string(const Alive&)>& text_of,
                     std::size_t most = 2);

/// The foremost of what keeps them alive.
std::string keepers_of(const Evidence& evidence, const Suspects& tensors, std::size_t most = 2);

}  // namespace memcast
