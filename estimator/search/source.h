// Where recordings come from. `fit`, `advise` and `gate` see nothing else of a job.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "estimator/search/job.h"
#include "report/profile/profile.h"

namespace memcast {

struct Recording;

class Source {
 public:
  /// What a Job can change of it. The card and the allocator's settings always can be.
  struct Freedom {
    bool sizes = false;
    bool step = false;                ///< Its options.
    bool checkpoints_itself = false;  ///< All its blocks or none, in place of the modules that a Job names.
  };

  using Take = std::function<void(const std::shared_ptr<const Recording>&)>;

  Source() = default;
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] virtual Freedom can_vary() const = 0;

  /// Hands over a recording of each way that values could take the job, which for most jobs is one. Returns what it
  /// assumed in choosing the ways. Throws BadInput or CannotTell.
  [[nodiscard]] virtual std::vector<Assumption> record(const Job& job, const Take& take) const = 0;
};

}  // namespace memcast
