// CUDA graphs. PyTorch keeps their private pools itself, so a graph here is only the number of its capture.
#include "null_gpu/captures.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "null_gpu/stub.h"

namespace null_gpu {
namespace {

constexpr int kIllegalState = 401;
constexpr int kNotAllowedInCapture = 900;
constexpr int kCaptureInvalidated = 901;

enum CaptureStatus : std::uint8_t { kNone, kActive, kInvalidated };

struct Capture {
  std::set<const void*> streams;
  int card = current_card();
  CaptureStatus status = kActive;
};

struct Captures {
  std::mutex mutex;
  std::map<std::uint64_t, Capture> open;
  std::uint64_t begun = 0;

  auto find(const void* stream) {
    return std::ranges::find_if(open, [&](const auto& each) { return each.second.streams.contains(stream); });
  }
};

std::atomic<std::size_t> executable_graphs = 0;

Captures& captures() {
  static auto* instance = new Captures;  // Outlives PyTorch's static destructors.
  return *instance;
}

int invalidate(const auto& is_waited_for) {
  const std::scoped_lock lock(captures().mutex);
  int error = 0;
  for (auto& [number, capture] : captures().open) {
    if (!is_waited_for(capture)) continue;
    capture.status = kInvalidated;
    error = kNotAllowedInCapture;
  }
  return error;
}

template <class Value>
void give(Value* place, Value value) {
  if (place != nullptr) *place = value;
}

}  // namespace

std::size_t count_executable_graphs() { return executable_graphs; }

std::uint64_t capture_of(const void* stream) {
  const std::scoped_lock lock(captures().mutex);
  const auto found = captures().find(stream);
  return found != captures().open.end() ? found->first : 0;
}

void join_capture(const void* stream, std::uint64_t capture) {
  const std::scoped_lock lock(captures().mutex);
  const auto found = captures().open.find(capture);
  if (found != captures().open.end() && stream != nullptr) found->second.streams.insert(stream);
}

int check_wait_for_stream(const void* stream) {
  return invalidate([&](const Capture& capture) { return capture.streams.contains(stream); });
}

int check_wait_for_card() {
  return invalidate([](const Capture& capture) { return capture.card == current_card(); });
}

extern "C" {

int cudaStreamBeginCapture(const void* stream) {
  if (stream == nullptr) return kNotAllowedInCapture;
  if (capture_of(stream) != 0) return kIllegalState;
  std::unique_lock lock(captures().mutex);
  const std::uint64_t number = ++captures().begun;
  captures().open[number].streams.insert(stream);
  lock.unlock();
  return tell(null_gpu_taps.on_graph, GraphEvent::kBegin, number);
}

int cudaStreamEndCapture(const void* stream, std::uint64_t* graph) {
  std::unique_lock lock(captures().mutex);
  const auto found = captures().find(stream);
  if (found == captures().open.end()) return kIllegalState;
  const auto ended = captures().open.extract(found);
  lock.unlock();
  tell(null_gpu_taps.on_graph, GraphEvent::kEnd, ended.key());
  *graph = ended.mapped().status == kActive ? ended.key() : 0;
  return *graph != 0 ? 0 : kCaptureInvalidated;
}

int cudaStreamIsCapturing(const void* stream, int* status) {
  const std::scoped_lock lock(captures().mutex);
  const auto found = captures().find(stream);
  return *status = found != captures().open.end() ? found->second.status : kNone, 0;
}

int cudaStreamGetCaptureInfo_v2(const void* stream, int* status, std::uint64_t* number, std::uint64_t* graph,
                                const void** last_nodes, std::size_t* count) {
  give(number, capture_of(stream));
  give(graph, capture_of(stream));
  give<const void*>(last_nodes, nullptr);
  give<std::size_t>(count, 0);
  return cudaStreamIsCapturing(stream, status);
}

// As CUDA 13 has it.
int cudaStreamGetCaptureInfo(const void* stream, int* status, std::uint64_t* number, std::uint64_t* graph,
                             const void** last_nodes, const void** edges, std::size_t* count) {
  give<const void*>(edges, nullptr);
  return cudaStreamGetCaptureInfo_v2(stream, status, number, graph, last_nodes, count);
}

// PyTorch warns of a graph with none.
int cudaGraphGetNodes(const void*, void** nodes, std::size_t* count) {
  give(nodes, next_handle());
  return *count = 1, 0;
}

int cudaGraphInstantiate(std::uint64_t* executable, std::uint64_t graph) {
  return ++executable_graphs, *executable = graph, 0;
}
int cudaGraphInstantiateWithFlags(std::uint64_t* executable, std::uint64_t graph) {
  return cudaGraphInstantiate(executable, graph);
}
int cudaGraphExecDestroy() { return --executable_graphs, 0; }
int cudaGraphLaunch(std::uint64_t executable) { return tell(null_gpu_taps.on_graph, GraphEvent::kReplay, executable); }

}  // extern "C"
}  // namespace null_gpu

SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphDebugDotPrint)
SUCCEEDS(cudaGraphRetainUserObject)
MAKES_HANDLE(cudaUserObjectCreate)
SUCCEEDS(cudaUserObjectRelease)
