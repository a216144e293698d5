// The library's entry points for a model file: each opens it as a source, and hands that on.
#include "estimator/estimate.h"

#include "estimator/advice.h"
#include "estimator/file/file_source.h"
#include "estimator/fit.h"
#include "search/unstated.h"

namespace memcast {

Estimator::Estimator(const std::filesystem::path& model, const Workload& workload)
    : source_(std::make_shared<FileSource>(model, workload)) {}

Profile Estimator::estimate(const Job& job) const { return memcast::estimate(*source_, job); }

const Program& Estimator::program() const { return source_->program(); }

Profile estimate(const std::filesystem::path& model, const Job& job) { return estimate(FileSource(model, job), job); }

FitReport fit(const std::filesystem::path& model, const Job& job, std::int64_t unit) {
  return fit(FileSource(model, job), job, unit);
}

FitReport sweep(const std::filesystem::path& model, const Job& job, const std::string& dimension,
                std::span<const std::int64_t> sizes) {
  return sweep(FileSource(model, job), job, dimension, sizes);
}

AdviceReport advise(const std::filesystem::path& model, const Job& job, const AdviceOptions& options) {
  return advise(FileSource(model, job), job, options);
}

}  // namespace memcast
