#pragma once

#include <array>
#include <filesystem>
#include <map>

#include "search/source.h"

namespace memcast {

struct Program;

/// Records a TorchScript or torch.export file on the phantom device.
class FileSource final : public Source {
 public:
  /// The workload gives the method and the limits on loading. Throws BadInput or CannotTell.
  FileSource(std::filesystem::path model, Workload workload);

  [[nodiscard]] Freedom can_vary() const override;
  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override;

  [[nodiscard]] const Program& program() const { return program_for(workload_.step); }

 private:
  /// Python's names, checkpoints and fusion change the graph before it is inlined, so each takes a load of its own.
  const Program& program_for(const StepOptions& step) const;

  std::filesystem::path model_;
  Workload workload_;
  mutable std::map<std::array<bool, 4>, std::shared_ptr<const Program>> programs_;  ///< By how they were loaded.
  /// A search often changes only the allocator's settings or the room, which a replay answers.
  mutable std::shared_ptr<const Recording> latest_;
  mutable Job latest_job_;
};

}  // namespace memcast
