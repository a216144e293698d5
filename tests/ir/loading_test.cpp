#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <fstream>

#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

/// What this process has read from files so far.
Bytes bytes_read() {
  std::string label;
  Bytes bytes = 0;
  std::ifstream("/proc/self/io") >> label >> bytes;
  return bytes;
}

Bytes loaded_bytes(const Scripted& model, const Job& job) { return estimate(save(model), job).curve.front().model; }

TEST_CASE("a file's weights are counted, and not read") {
  const auto model = save(linear("", 4096, 4096));
  const Bytes before = bytes_read();
  CHECK(estimate(model, inference({"1x4096"})).curve.front().model == (64 * kMiB) + (16 * kKiB));
  if (before == 0) SKIP("this kernel does not count reads");
  CHECK(bytes_read() - before < kMiB);
}

TEST_CASE("tied weights count once, with one gradient and one optimizer state") {
  const Scripted layer{
      .type = "Tied", .parameters = {{"weight", {512, 512}, "tie"}}, .forward = "(self, x): return x @ self.weight"};
  Scripted model{.children = {layer, layer}, .forward = "(self, x): return self.b.forward(self.a.forward(x))"};
  model.children[0].name = "a";
  model.children[1].name = "b";
  const Profile profile = estimate(save(model), training({"8x512"}, OptimizerKind::kAdam));
  CHECK(profile.curve.front().model == kMiB);
  CHECK(profile.curve.back().model == 4 * kMiB);
}

TEST_CASE("a dtype casts parameters, buffers and the inputs that have no dtype of their own") {
  const Scripted model{.parameters = {{"weight", {512, 512}}},
                       .buffers = {{"shift", {512, 512}}},
                       .forward = "(self, x): return x @ self.weight + self.shift"};
  Job job = inference({"512x512"});
  CHECK(loaded_bytes(model, job) == 2 * kMiB);
  job.step.dtype = "bfloat16";
  CHECK(loaded_bytes(model, job) == kMiB);
  CHECK(estimate(save(model), job).setup.inputs.at(0).dtype == "bfloat16");
}

TEST_CASE("an input's dtype follows from its use") {
  const auto [expression, dtype] = GENERATE(table<std::string, std::string>({
      {"self.table * x", "float32"},
      {"torch.embedding(self.table, x)", "int64"},
      {"torch.embedding(self.table, (x + 1).view(2, 4).to(self.table.device))", "int64"},
      {"torch.embedding(self.table, x if x.dim() == 2 else x.unsqueeze(0))", "int64"},
      {"torch.cross_entropy_loss(self.table, x.flatten())", "int64"},
      {"self.table[x]", "int64"},
      {"self.table.masked_fill(~x, 0.0)", "bool"},
      {"torch.embedding(self.table, x.long())", "float32"},
      {"torch.embedding(self.table, x.argmax())", "float32"},
      {"torch.mse_loss(self.table[0], x)", "float32"},
  }));
  INFO(expression);
  const auto model = save({.parameters = {{"table", {8, 8}}}, .forward = "(self, x): return " + expression});
  const Input input = estimate(model, inference({"8"})).setup.inputs.at(0);
  CHECK(input.dtype == dtype);
  CHECK(input.dtype_inferred);
}

TEST_CASE("arguments that are not given take their defaults") {
  const auto model = save({.forward = R"((self, x, extra: Optional[Tensor] = None, copies: int = 3):
    y = x.repeat([copies])
    return y if extra is None else torch.cat([y, extra]))"});
  CHECK(estimate(model, inference({"1024"})).modules.at(0).fwd_out == 3 * (4 * kKiB));
  CHECK(estimate(model, inference({"1024", "1024"})).modules.at(0).fwd_out == 4 * (4 * kKiB));
}

}  // namespace
}  // namespace memcast::testing
