// Replays the cases that operators/record_operators.py recorded on the null GPU.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/jit.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "estimator/phantom/device.h"
#include "estimator/rules/rules.h"
#include "ir/failure.h"
#include "ir/input_spec.h"
#include "ir/quiet_scope.h"
#include "support/files.h"
#include "support/text.h"

namespace memcast {
namespace {

struct Replayed {
  std::string events;
  std::string error;
  std::set<std::string_view> kernels;
};

std::string events_since(const Trace& trace, std::size_t first) {
  std::vector<std::string> words;
  for (const Trace::Event& event : std::span(trace.events).subspan(first)) {
    if (event.action == Trace::Action::kCudnnWorkspace) continue;
    words.push_back(fmt::format("{}{}", event.action == Trace::Action::kAllocate ? '+' : '-', event.bytes));
  }
  return fmt::to_string(fmt::join(words, " "));
}

Replayed replay_case(std::string_view card, std::string_view inputs, std::string_view expression) {
  const QuietScope quiet;
  const PhantomDevice device(find_card(card), cuda_rules());
  std::vector<std::string_view> names;
  std::vector<c10::IValue> tensors;
  for (const std::string_view word : split(inputs, ' ')) {
    const InputSpec spec = parse_input_spec(split(word, '=').at(1));
    const at::Tensor tensor = at::empty(spec.shape, at::device(at::kCUDA).dtype(spec.dtype.value_or(at::kFloat)));
    names.push_back(split(word, '=').at(0));
    tensors.emplace_back(tensor.set_requires_grad(tensor.is_floating_point()));
  }
  const torch::jit::GraphOptimizerEnabledGuard no_fusion(false);
  std::vector<std::string_view> statements = split(expression, ';');
  const std::string result = fmt::format("return {}", statements.back());
  statements.back() = result;
  for (std::string_view& statement : statements) statement = trim(statement);
  const auto unit =
      torch::jit::compile(fmt::format("def case({}):\n  {}\n", fmt::join(names, ", "), fmt::join(statements, "\n  ")));
  const std::size_t first = device.trace().events.size();
  try {
    const at::Tensor output = unit->get_function("case")(tensors).toTensor();
    if (output.requires_grad()) output.backward(at::empty(output.sizes(), output.options()));
    return {.events = events_since(device.trace(), first), .kernels = device.kernels_run()};
  } catch (const std::exception& error) {
    return {.events = device.refusal() ? "no rule" : "rejected", .error = read_failure(error).message};
  }
}

TEST_CASE("operators allocate as on the null GPU, and those that ran are the checked ones") {
  std::set<std::string_view> kernels;
  for (const auto& family : std::filesystem::directory_iterator(MEMCAST_SOURCE_DIR "/tests/operators/recorded")) {
    std::ifstream file(family.path());
    for (std::string line; std::getline(file, line);) {
      const std::vector<std::string_view> cells = split(line, '\t');
      INFO(fmt::format("{} | {} | {}", cells.at(0), cells.at(1), cells.at(2)));
      Replayed replayed = replay_case(cells.at(0), cells.at(1), cells.at(2));
      INFO(replayed.error);
      CHECK(replayed.events == cells.at(3));
      if (replayed.events == cells.at(3)) kernels.merge(replayed.kernels);
    }
  }

  const std::string proposal = MEMCAST_BINARY_DIR "/checked.inc";
  write_file(proposal, fmt::format("\"{}\",\n", fmt::join(kernels, "\",\n\"")));
  INFO("estimator/rules/checked.inc must equal " << proposal);
  CHECK((kernels == std::set(cuda_rules().checked().begin(), cuda_rules().checked().end())));
}

TEST_CASE("every rule names an operator that LibTorch has") {
  for (const auto& [name, entry] : cuda_rules().entries()) {
    INFO(name);
    CHECK(c10::Dispatcher::singleton().findOp(torch::jit::parseName(fmt::format("aten::{}", name))).has_value());
  }
}

}  // namespace
}  // namespace memcast
