// Where recordings come from. `fit`, `advise` and `gate` see nothing else of a job.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "report/profile/profile.h"
#include "search/job.h"

namespace memcast {

struct Recording;

class Source {
 public:
  /// What a Job can change of it. The card and the allocator's settings always can be.
  struct Freedom {
    bool sizes = false;
    bool step = false;              ///< Its options.
    bool is_configuration = false;  ///< It takes the HubOptions, and names no modules to checkpoint.
    bool may_fuse = false;          ///< It is TorchScript.
  };

  using Take = std::function<void(const std::shared_ptr<const Recording>&)>;

  Source() = default;
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] virtual Freedom can_vary() const = 0;

  /// Whether that dimension of the job is a number of cards, of which more take less memory.
  [[nodiscard]] virtual bool counts_cards(const Job& /*job*/, const std::string& /*dimension*/) const { return false; }

  /// Hands over a recording of each way that values could take the job, which for most jobs is one. Returns what it
  /// assumed in choosing the ways. Throws BadInput or CannotTell.
  [[nodiscard]] virtual std::vector<Assumption> record(const Job& job, const Take& take) const = 0;
};

/// Each process that records needs a source of its own.
using OpenSource = std::function<std::unique_ptr<Source>()>;

}  // namespace memcast
