#pragma once

#include "script/recent_runs.h"
#include "search/source.h"

namespace memcast {

/// Whether it is `hf:ORG/NAME`, a JSON file, or a folder with a config.json.
bool is_hub_model(const std::string& model);

/// The batch and its length. Throws BadInput.
std::vector<std::int64_t> shape_of_tokens(const InputRequest& inputs);

/// Records a Hugging Face model from its configuration, by running memcast's own script for it on the null GPU.
class HubSource final : public Source {
 public:
  explicit HubSource(std::string model) : model_(std::move(model)) {}

  [[nodiscard]] Freedom can_vary() const override { return {.sizes = true, .step = true, .is_configuration = true}; }
  [[nodiscard]] bool counts_cards(const Job& job, const std::string& dimension) const override {
    return job.hub.fsdp == dimension;
  }
  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override;

 private:
  std::string model_;
  mutable bool is_fetched_ = false;
  mutable RecentRuns runs_;
};

}  // namespace memcast
