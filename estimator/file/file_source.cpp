#include "estimator/file/file_source.h"

#include "estimator/file/scenario_search.h"
#include "ir/load.h"
#include "step/plan.h"

namespace memcast {

FileSource::FileSource(std::filesystem::path model, Workload workload)
    : model_(std::move(model)), workload_(std::move(workload)) {
  program_for(workload_.step);
}

Source::Freedom FileSource::can_vary() const {
  return {.sizes = true, .step = true, .may_fuse = program().provenance.made != "exported"};
}

std::vector<Assumption> FileSource::record(const Job& job, const Take& take) const {
  if (latest_ && would_repeat(*latest_, latest_job_, job)) {
    take(latest_);
    return {};
  }
  latest_.reset();
  std::shared_ptr<const Recording> only;
  int count = 0;
  std::vector<Assumption> assumptions =
      record_each_scenario(runnable_of(program_for(job.step)), job, [&](const std::shared_ptr<const Recording>& run) {
        only = ++count == 1 ? run : nullptr;
        take(run);
      });
  if (assumptions.empty()) std::tie(latest_, latest_job_) = std::tie(only, job);
  return assumptions;
}

const Program& FileSource::program_for(const StepOptions& step) const {
  Workload workload = workload_;
  workload.step = step;
  const LoadOptions options = load_options_for(workload);
  auto& program =
      programs_[{options.keep_names, options.keep_arguments, options.stands_for_python, options.mark_modules}];
  if (!program) program = std::make_shared<Program>(load_program(model_, options));
  return *program;
}

}  // namespace memcast
