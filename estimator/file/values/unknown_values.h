#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "estimator/file/values/known_values.h"
#include "estimator/file/values/scenario.h"
#include "ir/passes/open_branches.h"
#include "recording/vocabulary.h"

namespace memcast {

class PhantomDevice;
struct Timeline;

/// Answers for the values that memcast does not have, as a scenario says, and keeps account of what was assumed.
class UnknownValues final : public OpenBranches {
 public:
  explicit UnknownValues(PhantomDevice& device) : device_(device), known_(device) {}

  /// Those of the run in progress.
  static UnknownValues& current();

  /// The values that need no guess.
  [[nodiscard]] KnownValues& known() { return known_; }

  /// Both must outlive the run.
  void follow(Scenario& scenario, const Timeline& timeline);

  /// Tells the source line of what runs outside the interpreter, as backward does.
  void locate_with(std::function<std::string()> locate) { locate_ = std::move(locate); }

  /// Branches and counts are numbered anew in each pass.
  void end_phase();

  /// Python does not show what a number goes on to, so there each float that is read is made up, and is an assumption.
  void allow_made_up_floats() { allows_made_up_floats_ = true; }
  bool may_make_up_float();

  /// For a flag that is read where the graph does not show what follows, as inside an operator.
  bool flag();

  /// The count to take where the values in `decider` pick some of `most` items.
  std::int64_t count(const at::Tensor& decider, std::int64_t most);

  /// At the line that is running.
  void assume(Confidence confidence, const std::string& text) { assume(confidence, text, running_line()); }

  /// From here on, an error in the model may be the fault of a size or value that it would never have had.
  void note_stand_in() { has_stand_ins_ = true; }
  [[nodiscard]] bool has_stand_ins() const { return has_stand_ins_; }

  [[nodiscard]] const std::vector<Assumption>& assumptions() const { return assumptions_; }

 private:
  bool decide(std::int64_t branch, std::optional<bool> passing) override;
  void spoil(const at::Tensor& tensor) override;
  [[nodiscard]] std::string running_line() const;
  void assume(Confidence confidence, const std::string& text, const std::string& source);

  PhantomDevice& device_;
  KnownValues known_;
  Scenario default_scenario_;
  Scenario* scenario_ = &default_scenario_;
  const Timeline* timeline_ = nullptr;
  std::function<std::string()> locate_;
  std::map<std::string, int> counts_on_line_;
  std::map<std::size_t, bool> is_shrunk_;  ///< By the storage that decides.
  std::vector<Assumption> assumptions_;
  bool has_stand_ins_ = false;
  bool allows_made_up_floats_ = false;
};

}  // namespace memcast
