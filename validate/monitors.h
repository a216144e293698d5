// Monitors measure the peak of GPU memory between two calls, around any code.
#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>
#include <vector>

#include "validate/cuda_device.h"

namespace memcast {

class MemoryMonitor {
 public:
  struct Sample {
    double time_stamp = 0;  ///< Of its finish, in seconds since 1970.
    cuda::Counters peak;
    cuda::Counters at_finish;
  };

  /// Throws BadInput without a GPU.
  MemoryMonitor() { cuda::require_gpu(); }
  virtual ~MemoryMonitor() = default;
  MemoryMonitor(const MemoryMonitor&) = delete;
  MemoryMonitor& operator=(const MemoryMonitor&) = delete;

  /// A second start forgets the first.
  void start();

  /// Keeps a sample, and returns the peak of allocated bytes since `start`. Throws std::logic_error without one.
  Bytes finish();

  [[nodiscard]] bool is_started() const { return is_started_; }
  void clear() { samples_.clear(); }
  [[nodiscard]] std::size_t size() const { return samples_.size(); }
  [[nodiscard]] const std::vector<Sample>& samples() const { return samples_; }

  /// As `{"time_stamps": [...], "mem_stats": [...]}`, which `memcast compare` and `memcast report` read.
  void save(const std::filesystem::path& file) const;

  /// The clock of the time stamps. It never runs backwards.
  static double now();

 private:
  virtual void begin_watch() = 0;

  /// Returns the peaks since `begin_watch`.
  virtual cuda::Counters end_watch() = 0;

  bool is_started_ = false;
  std::vector<Sample> samples_;
};

/// Waits for the device, resets the allocator's peaks at the start and reads them at the finish. It misses nothing,
/// also while other monitors start and finish.
class SynchronizedMonitor final : public MemoryMonitor {
 public:
  SynchronizedMonitor();
  ~SynchronizedMonitor() override;
  SynchronizedMonitor(const SynchronizedMonitor&) = delete;
  SynchronizedMonitor& operator=(const SynchronizedMonitor&) = delete;

 private:
  void begin_watch() override;
  cuda::Counters end_watch() override;

  cuda::Counters before_resets_;
};

/// Polls the allocator from a thread, and at the start and the finish. It never waits for the device, and misses a
/// peak that falls between two polls.
class SamplingMonitor final : public MemoryMonitor {
 public:
  explicit SamplingMonitor(std::chrono::duration<double> interval);

 private:
  void begin_watch() override;
  cuda::Counters end_watch() override;
  void poll(const std::stop_token& stop, std::chrono::duration<double> interval);

  std::mutex mutex_;
  cuda::Counters peak_;
  std::jthread poller_;  ///< Last, so that it stops before the rest is destroyed.
};

}  // namespace memcast
