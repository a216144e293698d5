#pragma once

#include "estimator/module/python_model.h"
#include "search/source.h"

namespace memcast {

/// Records a module of this process's Python on the phantom device.
class ModuleSource final : public Source {
 public:
  explicit ModuleSource(AskPython python) : python_(python), description_(Json::parse(ask(python, "describe"))) {}

  [[nodiscard]] Freedom can_vary() const override { return {.sizes = true, .step = !description_.at("has_step")}; }
  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override;

 private:
  AskPython python_;
  Json description_;
};

}  // namespace memcast
