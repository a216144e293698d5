#include "analysis/copies.h"

#include <algorithm>
#include <deque>
#include <map>

#include "recording/lives.h"

namespace memcast {
namespace {

bool is_of_loader(const Frame* frame) {
  return frame->file == "torch/serialization.py" || frame->file.starts_with("safetensors/");
}

class CopyFinder {
 public:
  explicit CopyFinder(Recording& run)
      : run_(run), flow_(run.flow()), lives_(run), originals_(flow_.storages().size()) {}

  void label() {
    for (std::size_t id = 0; id < originals_.size(); ++id) {
      if (has_weights(id)) originals_[id] = id;
    }
    std::size_t next = 0;
    for (Vertex vertex = 0; vertex < boost::num_vertices(flow_.graph()); ++vertex) {
      std::vector<std::size_t> made;
      for (; next < originals_.size() && flow_.storages()[next].made_by == vertex; ++next) made.push_back(next);
      if (!run_.position_of(vertex).call && flow_.graph()[vertex].autograd_node.empty()) follow(vertex, made);
    }
    for (std::size_t id = 0; id < originals_.size(); ++id) {
      if (is_unnamed(id)) label(id);
    }
  }

 private:
  [[nodiscard]] std::optional<Category> category_of(std::size_t id) const {
    const auto& role = run_.labels[id].role;
    return role ? std::optional(role->category) : std::nullopt;
  }

  [[nodiscard]] bool has_weights(std::size_t id) const {
    return is_weights(category_of(id).value_or(Category::kConstants));
  }

  /// These two roles say only when or how a storage was made.
  [[nodiscard]] bool is_unnamed(std::size_t id) const {
    const Category category = category_of(id).value_or(Category::kConstants);
    return category == Category::kConstants || category == Category::kInputs;
  }

  /// What is computed from weights, in their size and from no gradient, is a copy of them.
  void follow(Vertex vertex, const std::vector<std::size_t>& made) {
    const std::string& name = flow_.graph()[vertex].name;
    const std::vector<std::size_t> inputs = flow_.inputs(vertex);
    const auto is_gradient = [&](std::size_t id) { return category_of(id) == Category::kGradients; };
    if (inputs.empty() || name.ends_with("_like") || name.starts_with("new_") ||
        std::ranges::any_of(inputs, is_gradient))
      return;
    if (has_weights(inputs.front()) && name.ends_with('_')) {
      if (name == "copy_") sources_of_weights_.insert(inputs.back());
      return;
    }
    std::map<std::int64_t, std::deque<std::size_t>> by_size;
    for (const std::size_t id : inputs) {
      if (const auto original = originals_[id]) by_size[flow_.storages()[id].shape.elements()].push_back(*original);
    }
    for (const std::size_t id : name.ends_with('_') ? inputs : made) {
      std::deque<std::size_t>& alike = by_size[flow_.storages()[id].shape.elements()];
      if (originals_[id] || alike.empty() || !is_unnamed(id)) continue;
      originals_[id] = alike.front();
      alike.pop_front();
    }
  }

  [[nodiscard]] bool is_used_as_data(std::size_t id) const {
    return std::ranges::any_of(flow_.readers(id), [&](Vertex reader) {
      const std::string& name = flow_.graph()[reader].name;
      return run_.position_of(reader).phase != Phase::kLoad && name != "copy_" && name != "to" && name != "detach";
    });
  }

  [[nodiscard]] bool is_from_file(std::size_t id) {
    const Stack stack = run_.maker_of(id).stack;
    const auto [known, is_new] = are_loaders_.try_emplace(stack);
    if (is_new) known->second = std::ranges::any_of(run_.stacks.frames_of(stack), is_of_loader);
    return known->second;
  }

  void label(std::size_t id) {
    std::optional<Role>& role = run_.labels[id].role;
    if (const auto original = originals_[id]; original && lives_.outlives_its_turn(id)) {
      const Role weights = run_.labels[*original].role.value_or(Role());
      role = {Category::kCopies, weights.module, "copy of " + weights.name};
    } else if (is_from_file(id) || (sources_of_weights_.contains(id) && category_of(id) == Category::kInputs)) {
      role = {.category = is_used_as_data(id) ? Category::kInputs : Category::kLoaded, .name = "read from a file"};
    }
  }

  Recording& run_;
  const Dataflow& flow_;
  Lives lives_;
  std::vector<std::optional<std::size_t>> originals_;  ///< By storage: the weights that it mirrors.
  std::set<std::size_t> sources_of_weights_;
  std::map<Stack, bool> are_loaders_;
};

}  // namespace

void label_copies(Recording& run) { CopyFinder(run).label(); }

}  // namespace memcast
