#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/rules.h"
#include "support/patterns.h"
#include "support/text.h"

namespace memcast::findings {
namespace {

/// A module with all that is below it.
struct Subtree {
  std::set<std::tuple<std::string, std::string, std::int64_t>> parameters;  ///< Path within it, name and elements.
  std::set<std::size_t> storages;
  bool is_trained = false;
};

bool is_within(const ModuleInfo& inner, const ModuleInfo& outer) {
  return inner.tree == outer.tree &&
         (outer.path.empty() || inner.path == outer.path || inner.path.starts_with(outer.path + '.'));
}

Subtree subtree_of(const Evidence& evidence, const ModuleInfo& top, const std::set<std::size_t>& trained) {
  Subtree subtree;
  for (const Alive& each : evidence.all()) {
    const auto& role = evidence.run.labels[each.storage].role;
    if (!role || !role->module || !is_weights(role->category)) continue;
    const ModuleInfo& module = evidence.run.timeline.modules[*role->module];
    if (!is_within(module, top)) continue;
    const std::size_t dot = top.path.empty() || module.path == top.path ? 0 : 1;
    subtree.parameters.emplace(module.path.substr(top.path.size() + dot), role->name,
                               evidence.storage(each.storage).shape.elements());
    subtree.storages.insert(each.storage);
    subtree.is_trained = subtree.is_trained || trained.contains(*role->module);
  }
  return subtree;
}

/// The modules that hold a good part of all weights.
std::vector<const ModuleInfo*> large_modules(const Evidence& evidence) {
  constexpr Bytes kLeastShare = 5;
  const std::vector<ModuleInfo>& modules = evidence.run.timeline.modules;
  std::map<std::pair<std::size_t, std::string>, Bytes> below;
  Bytes total = 0;
  for (const Alive& each : evidence.all()) {
    const auto& role = evidence.run.labels[each.storage].role;
    if (!role || !role->module || !is_weights(role->category)) continue;
    total += each.tensor.bytes;
    for (std::string path = modules[*role->module].path;; path = parent_of(path)) {
      below[{modules[*role->module].tree, path}] += each.tensor.bytes;
      if (path.empty()) break;
    }
  }
  std::vector<const ModuleInfo*> large;
  for (const ModuleInfo& module : modules) {
    if (below[{module.tree, module.path}] > total / kLeastShare) large.push_back(&module);
  }
  return large;
}

/// A module that is not trained, and has the type and all the parameters of one that is. Layers of a list do not count.
std::pair<const ModuleInfo*, Subtree> untrained_twin(const Evidence& evidence) {
  std::set<std::size_t> trained;
  for (const Recording::Label& label : evidence.run.labels) {
    if (label.role && label.role->module && label.role->category == Category::kGradients)
      trained.insert(*label.role->module);
  }
  std::vector<std::pair<const ModuleInfo*, Subtree>> candidates;
  for (const ModuleInfo* module : large_modules(evidence)) {
    const bool is_item = to_number<int>(module->path.substr(module->path.rfind('.') + 1)).has_value();
    if (!is_item) candidates.emplace_back(module, subtree_of(evidence, *module, trained));
  }
  for (const auto& [module, subtree] : candidates) {
    for (const auto& [other, others] : candidates) {
      if (!subtree.is_trained && others.is_trained && module->type == other->type &&
          subtree.parameters == others.parameters)
        return {module, subtree};
    }
  }
  return {};
}

/// The model that the storage is a weight, a gradient or an optimizer's state of.
std::optional<std::size_t> tree_of(const Recording& run, std::size_t id) {
  const auto& role = run.labels[id].role;
  const bool is_owned = role && role->module &&
                        (is_weights(role->category) || role->category == Category::kBuffers ||
                         role->category == Category::kGradients || role->category == Category::kOptimizer);
  return is_owned ? std::optional(run.timeline.modules[*role->module].tree) : std::nullopt;
}

std::string_view type_of_tree(const Timeline& timeline, std::size_t tree) {
  for (const ModuleInfo& module : timeline.modules) {
    if (module.tree == tree && module.path.empty()) return module.type;
  }
  return "";
}

/// The models that ran, and were last read before another was put on the card. A job that was stopped might have come
/// back to one, so there it counts only if the newest is of its type.
std::set<std::size_t> superseded_trees(const Evidence& evidence) {
  struct Span {
    Vertex made = SIZE_MAX;
    Vertex last_read = 0;
    bool has_run = false;
  };
  const Recording& run = evidence.run;
  // The replay of a CUDA graph reads weights unseen.
  if (std::ranges::any_of(run.trace.events, &Trace::Event::is_in_capture)) return {};
  std::map<std::size_t, Span> spans;
  for (const Alive& each : evidence.all()) {
    const auto tree = tree_of(run, each.storage);
    if (!tree || !is_weights(each.tensor.category)) continue;
    Span& span = spans[*tree];
    span.made = std::min(span.made, evidence.storage(each.storage).made_by);
    for (const Vertex reader : run.flow().readers(each.storage)) {
      span.last_read = std::max(span.last_read, reader);
      span.has_run = span.has_run || run.position_of(reader).call;
    }
  }
  const auto newest = std::ranges::max_element(spans, {}, [](const auto& entry) { return entry.second.made; });
  std::set<std::size_t> trees;
  for (const auto& [tree, span] : spans) {
    const bool is_sure =
        run.course.ran_to_end || type_of_tree(run.timeline, tree) == type_of_tree(run.timeline, newest->first);
    if (is_sure && span.has_run && span.last_read < newest->second.made) trees.insert(tree);
  }
  return trees;
}

}  // namespace

Lead earlier_models(const Evidence& evidence) {
  const Recording& run = evidence.run;
  const std::set<std::size_t> trees = superseded_trees(evidence);
  Suspects tensors = evidence.select([&](const Alive& each) {
    const auto tree = tree_of(run, each.storage);
    return tree && trees.contains(*tree);
  });
  const std::string keeper = keepers_of(evidence, tensors, 1);
  const bool is_garbage = std::ranges::any_of(tensors, [&](const Alive* each) {
    return run.keeper_of(each->storage).value_or(Keeper()).hold == Keeper::Hold::kCycle;
  });
  const auto line_of_weight = [](const Alive& each) {
    return is_weights(each.tensor.category) ? each.tensor.source : "";
  };
  return {{.text = fmt::format("The GPU still has {} that the job has done with{}{}.", count_of(trees.size(), "model"),
                               keeper.empty() ? "" : ", kept by " + keeper,
                               is_garbage ? " until Python's garbage collector runs" : ""),
           .fix = is_garbage ? "Call gc.collect() before you make the next model, or break the cycle."
                             : "Delete each model and its optimizer before you make the next, or move them to the CPU.",
           .source = foremost(tensors, line_of_weight, 1)},
          std::move(tensors)};
}

Lead copy_of_weights(const Evidence& evidence) {
  const auto twin = untrained_twin(evidence);
  Suspects tensors = evidence.select([&](const Alive& each) {
    return each.tensor.category == Category::kCopies || twin.second.storages.contains(each.storage);
  });
  const std::string keepers = foremost(tensors, [&](const Alive& each) {
    if (twin.second.storages.contains(each.storage)) return "the module `" + module_label(twin.first->path) + '`';
    return evidence.describe_keeper(each.storage);
  });
  const Bytes weights = bytes_of(evidence.select([](const Alive& each) { return is_weights(each.tensor.category); }));
  const Bytes copies = weights > 0 ? bytes_of(tensors) / weights : 0;  // Two may be one in float32.
  const std::string what = copies > 2 ? fmt::format("Copies of the weights, {} times their size, are", copies)
                                      : "A second copy of the weights is";
  return {{.text = fmt::format("{} on the GPU{}.", what, keepers.empty() ? "" : ", in " + keepers),
           .fix = "Keep an average or a saved state on the CPU, and a frozen model in half precision."},
          std::move(tensors)};
}

Lead optimizer_temporaries(const Evidence& evidence) {
  const Recording& run = evidence.run;
  const std::size_t turn = evidence.lives.turn_at(evidence.peak_event);
  Suspects tensors = evidence.select_working([&](std::size_t id) {
    const bool is_of_step = run.position_of(evidence.storage(id).made_by).phase == Phase::kOptimizer;
    return is_of_step && evidence.lives.first_turn(id) == turn && !evidence.lives.outlives_its_turn(id);
  });
  if (tensors.empty()) return {};
  const std::string& name = run.maker_of(tensors.front()->storage).name;
  if (!name.starts_with("_foreach") && tensors.size() <= 2) {
    return {{.text = "The optimizer's step makes temporaries as large as its largest parameter.",
             .fix = "Give the optimizer fused=True, which makes none."},
            std::move(tensors)};
  }
  return {{.text = "The optimizer's step works on all parameters at once, and makes a temporary copy for each.",
           .fix = "Give the optimizer fused=True, or foreach=False."},
          std::move(tensors)};
}

}  // namespace memcast::findings
