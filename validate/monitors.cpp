#include "validate/monitors.h"

#include <set>
#include <stdexcept>
#include <utility>

#include "support/files.h"
#include "support/json.h"

namespace memcast {
namespace {

// The allocator has one set of peaks, which all synchronized monitors share.
std::mutex peaks_mutex;
std::set<cuda::Counters*> peaks_to_preserve;

}  // namespace

double MemoryMonitor::now() {
  using Seconds = std::chrono::duration<double>;
  const Seconds steady = std::chrono::steady_clock::now().time_since_epoch();
  static const Seconds kOffset = std::chrono::system_clock::now().time_since_epoch() - steady;
  return (steady + kOffset).count();
}

void MemoryMonitor::start() {
  begin_watch();
  is_started_ = true;
}

Bytes MemoryMonitor::finish() {
  if (!std::exchange(is_started_, false)) throw std::logic_error("a monitor was finished without being started");
  const cuda::Counters peak = end_watch();
  samples_.push_back({now(), peak, cuda::read_statistics().now});
  return peak.allocated;
}

void MemoryMonitor::save(const std::filesystem::path& file) const {
  Json document{{"schema_version", 1}, {"time_stamps", Json::array()}, {"mem_stats", Json::array()}};
  for (const Sample& sample : samples_) {
    document["time_stamps"].push_back(sample.time_stamp);
    document["mem_stats"].push_back(sample.peak.allocated);
  }
  write_file(file, format_json(document, 1));
}

SynchronizedMonitor::SynchronizedMonitor() {
  const std::scoped_lock lock(peaks_mutex);
  peaks_to_preserve.insert(&before_resets_);
}

SynchronizedMonitor::~SynchronizedMonitor() {
  const std::scoped_lock lock(peaks_mutex);
  peaks_to_preserve.erase(&before_resets_);
}

void SynchronizedMonitor::begin_watch() {
  cuda::synchronize();
  const std::scoped_lock lock(peaks_mutex);
  const cuda::Counters peak = cuda::read_statistics().peak;
  for (cuda::Counters* preserved : peaks_to_preserve) preserved->raise_to(peak);
  cuda::reset_peaks();
  before_resets_ = {};
}

cuda::Counters SynchronizedMonitor::end_watch() {
  cuda::synchronize();
  const std::scoped_lock lock(peaks_mutex);
  before_resets_.raise_to(cuda::read_statistics().peak);
  return before_resets_;
}

SamplingMonitor::SamplingMonitor(std::chrono::duration<double> interval)
    : poller_([this, interval](const std::stop_token& stop) { poll(stop, interval); }) {}

void SamplingMonitor::begin_watch() {
  const std::scoped_lock lock(mutex_);
  peak_ = cuda::read_statistics().now;
}

cuda::Counters SamplingMonitor::end_watch() {
  const std::scoped_lock lock(mutex_);
  peak_.raise_to(cuda::read_statistics().now);
  return peak_;
}

void SamplingMonitor::poll(const std::stop_token& stop, std::chrono::duration<double> interval) {
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex_);
  while (!sleep.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    peak_.raise_to(cuda::read_statistics().now);
  }
}

}  // namespace memcast
