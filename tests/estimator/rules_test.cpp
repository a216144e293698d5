#include "estimator/file/rules/rules.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

namespace memcast {
namespace {

TEST_CASE("every rule names an operator that LibTorch has") {
  REQUIRE_FALSE(cuda_rules().entries().empty());
  for (const auto& [name, entry] : cuda_rules().entries()) {
    if (name.starts_with("_use_miopen_ctc_loss")) continue;  // Only later releases have it.
    INFO(name);
    const std::string_view plain = name.substr(name.starts_with(RuleBook::kSparse) ? RuleBook::kSparse.size() : 0);
    REQUIRE(c10::Dispatcher::singleton().findOp(torch::jit::parseName(fmt::format("aten::{}", plain))).has_value());
  }
}

}  // namespace
}  // namespace memcast
