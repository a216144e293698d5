#include "report/page/flame.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "report/page/outline.h"
#include "report/text/grouping.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr Goal kBoxesInRow{16, 0.9};
constexpr std::size_t kMostFrames = 48;

struct Box {
  std::string name;
  std::string note;
  std::string_view kind;  ///< The page's class for it.
  std::vector<Box> children;
  Category category = Category::kTemporaries;  ///< These two only for tensors.
  Bytes bytes = 0;
};

Bytes bytes_of(const Box& box) {
  Bytes bytes = box.bytes;
  for (const Box& child : box.children) bytes += bytes_of(child);
  return bytes;
}

std::vector<Box> tensor_boxes(const Profile& profile, std::span<const std::size_t> places) {
  std::map<std::tuple<Category, std::string, std::string>, std::vector<const LiveTensor*>> kinds;
  for (const std::size_t place : places) {
    const LiveTensor& tensor = profile.alive_at_peak[place];
    std::string shape = tensor.dtype.empty() ? format_bytes(tensor.bytes) : format_tensor(tensor.shape, tensor.dtype);
    kinds[{tensor.category, tensor.made_by, std::move(shape)}].push_back(&tensor);
  }
  std::vector<Box> boxes;
  for (const auto& [key, tensors] : kinds) {
    const auto& [category, made_by, shape] = key;
    Box box{.name = fmt::format("{}{}{}", made_by, made_by.empty() ? "" : " ", shape),
            .note = tensors.front()->kept_by,
            .kind = "tensor",
            .category = category};
    if (tensors.size() > 1) box.name += fmt::format(" ×{}", tensors.size());
    if (std::ranges::any_of(tensors, [&](const LiveTensor* each) { return each->kept_by != box.note; }))
      box.note += ", …";
    for (const LiveTensor* tensor : tensors) box.bytes += tensor->bytes;
    boxes.push_back(std::move(box));
  }
  return boxes;
}

/// Boxes too thin to click get one box above them, which zooms to them.
Json objects(std::vector<Box> boxes) {
  std::vector<std::string> names;
  std::vector<Bytes> sizes;
  std::erase_if(boxes, [](const Box& box) { return bytes_of(box) <= 0; });
  for (const Box& box : boxes) {
    names.push_back(printable(box.name));
    sizes.push_back(bytes_of(box));
  }
  Json list = Json::array();
  for (const Group& group : first_and_others(names, sizes, kBoxesInRow)) {
    Box box{.kind = "others"};
    for (const std::size_t member : group.members) box.children.push_back(std::move(boxes[member]));
    if (group.members.size() == 1) box = Box(std::move(box.children.front()));
    Json object{{"name", group.name}, {"note", printable(box.note)}, {"kind", box.kind}};
    if (box.children.empty()) {
      object["bytes"][name_of(box.category)] = box.bytes;
    } else {
      object["children"] = objects(std::move(box.children));
    }
    list.push_back(std::move(object));
  }
  return list;
}

Box module_box(const Profile& profile, const Outline& outline, std::size_t count_above) {
  Box box{.name = label_of(outline, count_above), .note = outline.note, .kind = "module"};
  // The items after the tensors are calls, which give the tree the table's shape and types.
  std::vector<std::size_t> tensors = outline.items;
  std::erase_if(tensors, [&](std::size_t item) { return item >= profile.alive_at_peak.size(); });
  box.children = tensor_boxes(profile, tensors);
  for (const Outline& child : outline.children) box.children.push_back(module_box(profile, child, outline.count));
  return box;
}

std::vector<Box> by_module(const Profile& profile) {
  std::vector<ModuleItem> items;
  items.reserve(profile.alive_at_peak.size() + profile.modules.size());
  for (const LiveTensor& tensor : profile.alive_at_peak) items.push_back({tensor.module});
  for (const ModuleFigures& call : profile.modules) items.push_back({call.module, call.type});
  std::vector<Box> boxes;
  for (const Outline& root : outline_of(items, Numbered::kMerged)) boxes.push_back(module_box(profile, root, 1));
  return boxes;
}

struct Line {
  std::string place;
  std::string function;
  Author author = Author::kUser;

  auto operator<=>(const Line&) const = default;
};

/// The lines through which each tensor was made. PyTorch's own would tell no more than the operator's name.
class Lines {
 public:
  explicit Lines(const Stacks& stacks) : frames_(stacks.frames()) {
    for (const Frame& frame : frames_)
      nearest_.push_back(frame.author == Author::kPyTorch ? nearest(frame.caller) : Stack(nearest_.size()));
  }

  /// From the innermost on.
  [[nodiscard]] std::vector<Line> of(const LiveTensor& tensor) const {
    std::vector<Line> lines;
    for (Stack stack = nearest(tensor.stack); stack; stack = nearest(frames_[*stack].caller)) {
      const Frame& frame = frames_[*stack];
      lines.push_back(lines.size() < kMostFrames ? Line{describe(frame), frame.function, frame.author}
                                                 : Line{"(outer calls)"});
      if (lines.size() > kMostFrames) break;
    }
    if (lines.empty() && !tensor.source.empty()) {
      if (!tensor.library_source.empty()) lines.push_back({tensor.library_source, "", Author::kLibrary});
      lines.push_back({tensor.source});
    }
    const bool is_backward = tensor.phase == Phase::kBackward;
    if (is_backward || lines.empty()) lines.push_back({describe(SourceLines{.is_backward = is_backward})});
    return lines;
  }

 private:
  [[nodiscard]] Stack nearest(Stack stack) const { return stack ? nearest_.at(*stack) : Stack(); }

  std::span<const Frame> frames_;
  std::vector<Stack> nearest_;  ///< By frame: itself or the first of its callers that is shown.
};

struct Call {
  std::vector<std::size_t> tensors;
  std::map<Line, Call> callees;
};

std::vector<Box> boxes_below(const Profile& profile, const Call& call) {
  std::vector<Box> boxes = tensor_boxes(profile, call.tensors);
  for (const auto& first : call.callees) {
    // A library's wrappers would stack up a dozen equal boxes. The innermost stands for them.
    const auto* last = &first;
    while (last->first.author == Author::kLibrary && last->second.tensors.empty() && last->second.callees.size() == 1)
      last = &*last->second.callees.begin();
    const auto& [line, callee] = *last;
    std::string note = line.function;
    if (last != &first) note += fmt::format("{}by way of {}", note.empty() ? "" : ", ", first.first.place);
    boxes.push_back({.name = line.place,
                     .note = std::move(note),
                     .kind = name_of(line.author),
                     .children = boxes_below(profile, callee)});
  }
  return boxes;
}

std::vector<Box> by_line(const Profile& profile) {
  const Lines lines(profile.stacks);
  Call root;
  for (std::size_t index = 0; index < profile.alive_at_peak.size(); ++index) {
    const std::vector<Line> stack = lines.of(profile.alive_at_peak[index]);
    Call* call = &root;
    for (const Line& line : stack | std::views::reverse) call = &call->callees[line];
    call->tensors.push_back(index);
  }
  return boxes_below(profile, root);
}

}  // namespace

Json flame_graphs(const Profile& profile) {
  const auto any = [&](auto has) { return std::ranges::any_of(profile.alive_at_peak, has); };
  Json graphs = Json::array();
  const auto add = [&](const char* title, std::vector<Box> boxes) {
    graphs.push_back({{"title", title}, {"children", objects(std::move(boxes))}});
  };
  if (any([](const LiveTensor& tensor) { return tensor.module.has_value(); })) add("By module", by_module(profile));
  if (any([](const LiveTensor& tensor) { return !tensor.source.empty(); })) add("By source line", by_line(profile));
  return graphs;
}

}  // namespace memcast
