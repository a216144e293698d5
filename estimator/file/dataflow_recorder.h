#pragma once

#include <ATen/record_function.h>

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "estimator/file/phantom/device.h"
#include "ir/graph/source_line.h"
#include "recording/dataflow.h"
#include "recording/timeline.h"

namespace memcast {

/// Builds the dataflow graph from the outermost operators that run on this thread during its life.
class DataflowRecorder final : public OperatorWatcher {
 public:
  DataflowRecorder(PhantomDevice& device, const Timeline& timeline);
  ~DataflowRecorder() override;
  DataflowRecorder(const DataflowRecorder&) = delete;
  DataflowRecorder& operator=(const DataflowRecorder&) = delete;

  /// The operator that ran into each of the device's doubts.
  [[nodiscard]] const std::vector<Vertex>& doubted() const { return doubted_; }

  struct Unfinished {
    Vertex vertex = 0;
    std::vector<TensorShape> inputs;
  };

  /// The operator that an exception left.
  [[nodiscard]] const std::optional<Unfinished>& unfinished() const { return unfinished_; }

  [[nodiscard]] const Operation& operation(Vertex vertex) const { return (*graph_)[vertex]; }

  /// The model's line that ran the operator. For one in backward, the line that it differentiates.
  [[nodiscard]] std::string source_of(Vertex vertex) const { return spans_.at(vertex).source->describe(); }

  void begin(const at::RecordFunction& call) override;
  void end(const at::RecordFunction& call) override;

  /// Adds the stacks of the operators that allocate.
  Dataflow finish(const Trace& trace, Stacks& stacks);

  [[nodiscard]] const std::map<Vertex, std::string>& math_attention() const { return math_attention_; }

 private:
  struct Span {
    std::size_t first_event = 0;
    std::size_t end_event = 0;
    std::shared_ptr<const SourceTrail> source;
  };

  struct Producer {
    Vertex vertex = 0;
    std::size_t storage = 0;
  };

  /// The operator that was running, or had run last, at each event of `trace`.
  [[nodiscard]] std::vector<Vertex> vertices_by_event(const Trace& trace) const;

  [[nodiscard]] std::shared_ptr<const SourceTrail> locate(Operation& operation, Vertex vertex);

  PhantomDevice& device_;
  const Timeline& timeline_;
  std::unique_ptr<DataflowGraph> graph_ = std::make_unique<DataflowGraph>();
  std::vector<Span> spans_;
  std::vector<Vertex> makers_;                                   ///< By storage.
  std::unordered_map<const void*, Producer> producers_;          ///< By tensor, which may have died.
  std::vector<std::pair<std::uint64_t, Vertex>> node_sequence_;  ///< Who made the autograd nodes from each number on.
  std::vector<Vertex> doubted_;
  std::map<Vertex, std::string> math_attention_;
  std::optional<Unfinished> unfinished_;
};

}  // namespace memcast
