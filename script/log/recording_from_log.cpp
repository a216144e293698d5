#include "script/log/recording_from_log.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/copies.h"
#include "analysis/keepers.h"
#include "job/dtype_names.h"
#include "script/log/script_timeline.h"

namespace memcast {
namespace {

constexpr Bytes kLargestRequest = kMostBytes >> 12U;
constexpr std::size_t kMostMarksInFull = 20'000;

/// A shape's dtype must outlive the log.
std::string_view lasting_dtype(const std::string& name) {
  const auto* known = std::ranges::find(kDtypeNames, name);
  return known != kDtypeNames.end() ? *known : "other";
}

class Builder {
 public:
  explicit Builder(const Log& log) : log_(log), phases_(log, run_.timeline, [this](Mark& /*mark*/) { on_mark(); }) {
    add_operator("", false);  // For what is allocated outside any.
  }

  Recording build() && {
    for (const Log::Line& line : log_.lines()) {
      phases_.follow(line);
      follow_memory(line);
      follow_operators(line);
      follow_labels(line);
    }
    phases_.finish(!lives_.empty() && lives_.back().first_mark == run_.timeline.marks.size());
    label_the_rest();
    count_model_data();
    run_.course.steps_run = phases_.steps_run();
    run_.observed = std::move(observed_);
    run_.dataflow.emplace(std::move(graph_), std::move(storages_), std::move(vertices_), std::set<std::string>());
    run_.stacks = log_.stacks();
    label_copies(run_);
    spread_keepers(run_);
    return std::move(run_);
  }

 private:
  /// The marks at which a storage is alive.
  struct Life {
    std::size_t first_mark = 0;
    std::optional<std::size_t> end_mark;
    std::optional<std::size_t> release_event;
    bool is_upload = false;
    std::optional<std::size_t> gradient_of;
    std::size_t allocation_event = 0;
  };

  void on_mark() {
    run_.events_at_mark.push_back(run_.trace.events.size());
    if (seconds_) observed_.seconds.push_back(*seconds_);
  }

  [[nodiscard]] Vertex vertex() const { return boost::num_vertices(*graph_) - 1; }
  [[nodiscard]] std::size_t storage_in(const Log::Line& line, std::size_t position) const {
    return line.index(position, storages_.size());
  }

  [[nodiscard]] TensorShape shape_in(const Log::Line& line, std::size_t position) const {
    const std::string_view dtype = lasting_dtype(log_.text(line[position]));
    const auto sizes = line.numbers.subspan(position + 1);
    if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0 || size > kMostBytes; })) Log::refuse();
    return {{sizes.begin(), sizes.end()}, dtype};
  }

  void add_event(const Trace::Event& event) {
    run_.trace.events.push_back(event);
    vertices_.push_back(vertex());
    observed_.reserved.push_back(reserved_);
  }

  void follow_memory(const Log::Line& line) {
    const auto bytes_at = [&](std::size_t position) {
      return static_cast<Bytes>(line.index(position, kLargestRequest));
    };
    switch (line.entry) {
      case Entry::kAllocate:
        allocate(std::max<Bytes>(bytes_at(0), 1),
                 line[1] == kPrivateStream ? 0 : static_cast<int>(line.index(1, storages_.size() + 1)));
        if (line[1] == kPrivateStream) run_.trace.events.back().private_block = observed_.block_sizes.back();
        break;
      case Entry::kBlock:
        observed_.block_sizes[storage_in(line, 0)] = bytes_at(1);
        if (Bytes& block = run_.trace.events[lives_[storage_in(line, 0)].allocation_event].private_block; block > 0)
          block = std::max<Bytes>(bytes_at(1), 1);
        break;
      case Entry::kPoolGrows:
        add_event({.action = Trace::Action::kGrowPool, .bytes = bytes_at(0), .is_in_capture = line[1] != 0});
        observed_.reserved.back() += bytes_at(0);
        break;
      case Entry::kPoolSpare:
        add_before_new_segment({Trace::Action::kSparePool, bytes_at(0)});
        break;
      case Entry::kRelease:
        release(storage_in(line, 0));
        break;
      case Entry::kHeld:
        if (const auto event = lives_[storage_in(line, 0)].release_event) run_.trace.events[*event].is_held = true;
        break;
      case Entry::kReusable:
        add_event({.action = Trace::Action::kEndHold, .storage = storage_in(line, 0)});
        break;
      case Entry::kReserved:
        if (std::exchange(reserved_, bytes_at(0)) > reserved_) empty_cache();
        break;
      case Entry::kWorkspace:
        note_workspace(line);
        break;
      case Entry::kSearch:
        add_before_new_segment({Trace::Action::kSearch, bytes_at(0)});
        break;
      case Entry::kTime:
        seconds_ = static_cast<double>(line[0]) / 1e6;
        observed_.seconds.resize(run_.events_at_mark.size());
        break;
      default:
        break;
    }
  }

  void allocate(Bytes bytes, int stream) {
    live_ += bytes;
    if (live_ > kMostBytes) Log::refuse();
    if (!is_in_operator_) add_operator("", false);
    add_event({Trace::Action::kAllocate, bytes, storages_.size(), stream});
    storages_.push_back({bytes, {{bytes}, "uint8"}, vertex()});
    lives_.push_back({.first_mark = run_.timeline.marks.size(),
                      .is_upload = is_uploading_,
                      .allocation_event = run_.trace.events.size() - 1});
    observed_.block_sizes.push_back(round_to_block(bytes));
    run_.labels.emplace_back();
  }

  void release(std::size_t id) {
    Storage& storage = storages_[id];
    if (storage.released_by) Log::refuse();
    live_ -= storage.bytes;
    storage.released_by = vertex();
    storage.is_scratch = is_in_operator_ && storage.made_by == vertex();
    lives_[id].end_mark = run_.timeline.marks.size();
    lives_[id].release_event = run_.trace.events.size();
    add_event({Trace::Action::kRelease, storage.bytes, id});
  }

  void note_workspace(const Log::Line& line) {
    Trace::Event& event = run_.trace.events[lives_[storage_in(line, 0)].allocation_event];
    const auto [known, is_new] = plans_.try_emplace(line[1], run_.trace.plans.size());
    event.plan = known->second;
    if (!is_new) return;
    Trace::Plan& plan = run_.trace.plans.emplace_back(Trace::Plan{{}, line[2] != 0, line[3] != 0});
    for (std::size_t position = 4; position < line.numbers.size(); ++position)
      plan.smaller.push_back(static_cast<Bytes>(line.index(position, kLargestRequest)));
  }

  /// A segment that has been reserved by now is the next request's, or goes back as soon as a search is over.
  void add_before_new_segment(const Trace::Event& event) {
    const Bytes before = observed_.reserved.empty() ? 0 : observed_.reserved.back();
    add_event(event);
    observed_.reserved.back() = before;
  }

  /// The allocator gives back one segment after another.
  void empty_cache() {
    if (run_.trace.events.empty() || run_.trace.events.back().action != Trace::Action::kEmptyCache) {
      add_event({Trace::Action::kEmptyCache});
    }
    observed_.reserved.back() = reserved_;
  }

  void add_operator(const std::string& name, bool is_in_node) {
    const bool is_of_node = is_in_node && run_.timeline.now.phase != Phase::kRecompute;
    boost::add_vertex({.name = name,
                       .autograd_node = is_of_node ? node_ : "",
                       .stretch = run_.timeline.marks.size(),
                       .stack = is_of_node ? node_stack_ : stack_},
                      *graph_);
    is_uploading_ = false;
  }

  void follow_operators(const Log::Line& line) {
    switch (line.entry) {
      case Entry::kOperator:
        add_operator(log_.text(line[0]), line[1] != 0);
        is_in_operator_ = true;
        is_uploading_ = line[2] != 0 && line.numbers.size() == 3;
        for (std::size_t position = 3; position < line.numbers.size(); ++position) {
          const std::size_t storage = storage_in(line, position);
          boost::add_edge(storages_[storage].made_by, vertex(), {storage}, *graph_);
        }
        break;
      case Entry::kResult: {
        Storage& storage = storages_[storage_in(line, 0)];
        const TensorShape shape = shape_in(line, 1);
        if (storage.made_by == vertex()) storage.shape = shape;
        (*graph_)[vertex()].outputs.push_back(shape);
        break;
      }
      case Entry::kShape: {
        Storage& storage = storages_[storage_in(line, 0)];
        storage.shape = shape_in(line, 2);
        // What no operator has made, as `torch.load` does, belongs to the line that first uses it.
        if (Operation& maker = (*graph_)[storage.made_by]; maker.name.empty() && line[1] >= 0)
          maker.stack = log_.stack(line[1]);
        break;
      }
      case Entry::kMath:
        run_.math_attention[vertex()] = log_.text(line[0]);
        break;
      case Entry::kReturn:
        is_in_operator_ = false;
        if (line[0] >= 0) (*graph_)[vertex()].stack = stack_ = log_.stack(line[0]);
        // Its node has been made by now, and so has the number before that one.
        if (line[0] >= 0 && line[2] > 0) stacks_of_nodes_.add(line[1], line[2] - 1, stack_);
        break;
      case Entry::kNode:
        node_ = log_.text(line[0]);
        if (line[2] < 0) break;
        node_stack_ = stacks_of_nodes_.of(line[1], line[2]);
        if (!node_stack_) node_stack_ = stack_;
        break;
      default:
        break;
    }
  }

  void follow_labels(const Log::Line& line) {
    if (line.entry == Entry::kOutput) run_.labels[storage_in(line, 0)].is_output = true;
    if (line.entry == Entry::kCollected) run_.labels[storage_in(line, 0)].is_collected = true;
    if (line.entry == Entry::kKeeper) note_keeper(line);
    if (line.entry == Entry::kRole && !run_.labels[storage_in(line, 0)].role) {
      const auto module = line[2] < 0 ? std::nullopt : std::optional(line.index(2, run_.timeline.modules.size()));
      run_.labels[storage_in(line, 0)].role = {static_cast<Category>(line.index(1, BytesByCategory().size())), module,
                                               log_.text(line[3])};
    }
    if (line.entry == Entry::kAccumulated && !lives_[storage_in(line, 0)].gradient_of) {
      lives_[storage_in(line, 0)] = {.first_mark = run_.timeline.marks.size(),
                                     .gradient_of = storage_in(line, 1),
                                     .allocation_event = lives_[storage_in(line, 0)].allocation_event};
    }
  }

  void note_keeper(const Log::Line& line) {
    const Keeper keeper{static_cast<Keeper::Hold>(line.index(1, static_cast<std::size_t>(Keeper::Hold::kCycle) + 1)),
                        log_.text(line[2]), log_.text(line[3]), log_.text(line[4])};
    const auto [known, is_new] = keepers_.try_emplace(keeper, run_.keepers.size());
    if (is_new) run_.keepers.push_back(keeper);
    run_.labels[storage_in(line, 0)].keeper = known->second;
  }

  void label_the_rest() {
    for (std::size_t id = 0; id < lives_.size(); ++id) {
      const Life& life = lives_[id];
      std::optional<Role>& role = run_.labels[id].role;
      if (role || storages_[id].is_scratch) continue;
      const std::optional<Role> owner = life.gradient_of ? run_.labels[*life.gradient_of].role : std::nullopt;
      if (owner && is_weights(owner->category)) {
        role = {Category::kGradients, owner->module, "gradient of " + owner->name};
      } else if (life.is_upload) {
        role = {.category = Category::kInputs, .name = "a copy from the host"};
      } else if (life.first_mark == 0 && life.end_mark != 0) {
        role = {.category = Category::kConstants, .name = (*graph_)[storages_[id].made_by].name};
      }
    }
  }

  void count_model_data() {
    std::vector<Mark>& marks = run_.timeline.marks;
    std::vector<Bytes> changes(marks.size() + 1);
    for (std::size_t id = 0; id < lives_.size(); ++id) {
      const auto& role = run_.labels[id].role;
      if (!role || !is_model_data(role->category)) continue;
      changes[lives_[id].first_mark] += round_to_block(storages_[id].bytes);
      changes[lives_[id].end_mark.value_or(marks.size())] -= round_to_block(storages_[id].bytes);
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    for (std::size_t index = 0; index < marks.size(); ++index) marks[index].model_bytes = changes[index];
  }

  const Log& log_;
  Recording run_;
  ScriptTimeline phases_;
  Recording::Observed observed_;
  std::unique_ptr<DataflowGraph> graph_ = std::make_unique<DataflowGraph>();
  std::vector<Storage> storages_;
  std::vector<Life> lives_;
  std::vector<Vertex> vertices_;               ///< By event.
  std::map<std::int64_t, std::size_t> plans_;  ///< From the log's numbers to the trace's.
  std::map<Keeper, std::size_t> keepers_;
  NodeMakers<Stack> stacks_of_nodes_;
  std::optional<double> seconds_;
  std::string node_;
  Stack stack_;
  Stack node_stack_;
  Bytes reserved_ = 0;
  Bytes live_ = 0;
  bool is_in_operator_ = false;
  bool is_uploading_ = false;
};

/// Keeps the points of the first passes, the last ones, and the one with the peak.
void thin_out_curve(Recording& run) {
  std::vector<ModuleCall>& calls = run.timeline.calls;
  if (run.timeline.marks.size() <= kMostMarksInFull || calls.empty() || !run.observed) return;
  Bytes allocated = 0;
  std::pair<Bytes, std::size_t> peak;
  for (std::size_t index = 0; index < run.trace.events.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (event.has_storage()) allocated += run.observed->block_sizes[event.storage] * (event.change() > 0 ? 1 : -1);
    if (allocated > peak.first) peak = {allocated, index};
  }
  const Position& at_peak = run.position_at(peak.second);
  const std::set kept{std::tuple(at_peak.step, at_peak.phase == Phase::kEvaluation, at_peak.micro_batch),
                      calls.back().pass()};
  for (ModuleCall& call : calls) {
    const bool is_early = call.step <= kUsualSteps && call.micro_batch < kUsualSteps;
    call.is_thinned_out = !is_early && !kept.contains(call.pass()) && !run.timeline.is_latest(call);
  }
}

}  // namespace

Recording recording_from(const Log& log) {
  Recording run = Builder(log).build();
  thin_out_curve(run);
  return run;
}

}  // namespace memcast
