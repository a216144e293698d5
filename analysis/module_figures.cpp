// A call's figures count the storages that it made, and not what it releases of others'.
#include "analysis/module_figures.h"

#include <algorithm>

#include "recording/curve.h"

namespace memcast {
namespace {

struct Tally {
  Bytes live = 0;
  Bytes peak = 0;

  void add(Bytes bytes) {
    live += bytes;
    peak = std::max(peak, live);
  }
};

struct Account {
  bool ran_operators = false;
  Tally forward;
  Tally backward;
  Bytes returned = 0;
  Bytes kept = 0;
};

/// Whether forward still wants the storage once the call has returned. Otherwise only backward can.
bool is_returned(const Recording& run, std::size_t storage, const ModuleCall& call) {
  if (run.labels[storage].is_output) return true;
  const auto& readers = run.flow().readers(storage);
  const auto reader = std::ranges::partition_point(
      readers, [&](Vertex vertex) { return run.flow().graph()[vertex].stretch <= call.leave_mark; });
  if (reader == readers.end()) return false;
  const Position& read = run.position_of(*reader);
  return read.phase == (call.is_evaluated ? Phase::kEvaluation : Phase::kForward) && read.step == call.step &&
         read.micro_batch == call.micro_batch;
}

std::vector<Account> keep_accounts(const Recording& run) {
  std::vector<Account> accounts(run.timeline.calls.size());
  for (Vertex vertex = 0; vertex < boost::num_vertices(run.flow().graph()); ++vertex) {
    // Traced graphs do their size arithmetic in operators too, on the CPU.
    const bool is_on_gpu = !run.flow().graph()[vertex].outputs.empty();
    if (const auto call = run.position_of(vertex).call; call && is_on_gpu) accounts[*call].ran_operators = true;
  }
  for (std::size_t index = 0; index < run.trace.events.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (!event.has_storage()) continue;
    const auto& role = run.labels[event.storage].role;
    const Position& maker = run.position_of(run.flow().storages()[event.storage].made_by);
    if (!maker.call || (role && role->category == Category::kWorkspaces)) continue;

    Account& account = accounts[*maker.call];
    const ModuleCall& call = run.timeline.calls[*maker.call];
    const Bytes change = round_to_block(event.bytes) * (event.action == Trace::Action::kAllocate ? 1 : -1);
    if (maker.phase == Phase::kBackward) {
      account.backward.add(change);
    } else if (index < run.events_at_mark[call.leave_mark]) {
      account.forward.add(change);
      (is_returned(run, event.storage, call) ? account.returned : account.kept) += change;
    }
  }
  return accounts;
}

}  // namespace

std::vector<ModuleFigures> module_figures(const Recording& run, Boundaries boundaries) {
  const std::vector<Account> accounts = keep_accounts(run);
  std::vector<ModuleFigures> rows;
  for (std::size_t index = 0; index < accounts.size(); ++index) {
    const ModuleCall& call = run.timeline.calls[index];
    const Account& account = accounts[index];
    const bool has_row = call.is_leaf ? is_on_curve(run.timeline, call, boundaries)
                                      : account.ran_operators && boundaries == Boundaries::kAll;
    if (!run.timeline.is_latest(call) || !has_row) continue;
    const ModuleInfo& module = run.timeline.modules[call.module];
    const Bytes gradients = call.gradients_passed_back + call.parameter_gradients;
    rows.push_back({.module = module.path,
                    .call = call.number,
                    .type = module.type,
                    .is_leaf = call.is_leaf,
                    .fwd_out = account.returned,
                    .fwd_tmp = account.kept,
                    .fwd_scratch = account.forward.peak - account.returned - account.kept,
                    .bwd_out = call.gradients_passed_back,
                    .bwd_tmp = std::max<Bytes>(account.backward.peak - gradients, 0)});
  }
  return rows;
}

}  // namespace memcast
