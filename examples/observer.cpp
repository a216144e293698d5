// Measures a model with an observer of its own, and puts monitors around its own code.
//
//   observer_example MODEL SHAPE SAMPLES.json
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <memcast/measure.h>

#include <chrono>
#include <span>
#include <thread>

namespace {

using memcast::Place;

/// Prints each event, and the peak of each leaf's forward.
class Printer final : public memcast::BoundaryObserver {
 public:
  void before_forward(const Place& leaf) override {
    fmt::print("before forward {}\n", leaf.module.value_or(""));
    monitor_.start();
  }

  void after_forward(const Place& leaf) override {
    fmt::print("after forward {} {}\n", leaf.module.value_or(""), monitor_.finish());
  }

  void before_backward(const Place& leaf) override { fmt::print("before backward {}\n", leaf.module.value_or("")); }
  void after_backward(const Place& leaf) override { fmt::print("after backward {}\n", leaf.module.value_or("")); }
  void end_iteration(int step) override { fmt::print("end of step {}\n", step); }

 private:
  memcast::SynchronizedMonitor monitor_;
};

memcast::Bytes peak_of_brief_tensor(memcast::MemoryMonitor& monitor) {
  monitor.start();
  {
    const at::Tensor tensor = at::empty({64 * memcast::kMiB}, at::device(at::kCUDA).dtype(at::kByte));
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  return monitor.finish();
}

void run(const char* model, const char* shape, const char* samples) {
  memcast::SynchronizedMonitor synchronized;
  memcast::SamplingMonitor eager(std::chrono::milliseconds(1));
  memcast::SamplingMonitor lazy(std::chrono::hours(1));
  fmt::print("synchronized {}\n", peak_of_brief_tensor(synchronized));
  fmt::print("each millisecond {}\n", peak_of_brief_tensor(eager));
  fmt::print("each hour {}\n", peak_of_brief_tensor(lazy));

  Printer printer;
  synchronized.clear();
  synchronized.start();
  memcast::measure(model, {.inputs = {{shape}}}, {.observers = {&printer}});
  fmt::print("whole run {}\n", synchronized.finish());
  fmt::print("samples {}\n", synchronized.size());
  synchronized.save(samples);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::span words(argv, static_cast<std::size_t>(argc));
  try {
    if (words.size() != 4) throw std::invalid_argument("usage: observer_example MODEL SHAPE SAMPLES.json");
    run(words[1], words[2], words[3]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
