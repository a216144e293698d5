#include "ir/exported/document.h"

#include <c10/util/Exception.h>
#include <fmt/format.h>

#include <map>

#include "support/errors.h"

namespace memcast::exported {
namespace {

template <class Value>
Value look_up(const std::map<int, Value>& table, const Document& number, const char* kind) {
  const auto found = table.find(number.get<int>());
  if (found == table.end()) refuse_unsupported(fmt::format("{} number {}", kind, number.dump()));
  return found->second;
}

}  // namespace

Tagged untag(const Document& choice) {
  const auto& members = choice.get_ref<const Document::object_t&>();
  TORCH_CHECK(members.size() == 1, "a union has ", members.size(), " members");
  return {members.begin()->first, members.begin()->second};
}

const Document::array_t& list_at(const Document& object, const char* key) {
  return object.at(key).get_ref<const Document::array_t&>();
}

c10::ScalarType dtype_from(const Document& number) {
  static const std::map<int, c10::ScalarType> kDtypes{{1, c10::kByte},
                                                      {2, c10::kChar},
                                                      {3, c10::kShort},
                                                      {4, c10::kInt},
                                                      {5, c10::kLong},
                                                      {6, c10::kHalf},
                                                      {7, c10::kFloat},
                                                      {8, c10::kDouble},
                                                      {9, c10::kComplexHalf},
                                                      {10, c10::kComplexFloat},
                                                      {11, c10::kComplexDouble},
                                                      {12, c10::kBool},
                                                      {13, c10::kBFloat16},
                                                      {28, c10::kUInt16},
                                                      {29, c10::kFloat8_e4m3fn},
                                                      {30, c10::kFloat8_e5m2},
                                                      {31, c10::kFloat8_e4m3fnuz},
                                                      {32, c10::kFloat8_e5m2fnuz},
                                                      {33, c10::kFloat8_e8m0fnu},
                                                      {34, c10::kUInt32},
                                                      {35, c10::kUInt64}};
  return look_up(kDtypes, number, "the dtype");
}

c10::Layout layout_from(const Document& number) {
  return look_up<c10::Layout>({{7, c10::kStrided}}, number, "the sparse layout");
}

c10::MemoryFormat memory_format_from(const Document& number) {
  using enum c10::MemoryFormat;
  return look_up<c10::MemoryFormat>({{1, Contiguous}, {2, ChannelsLast}, {3, ChannelsLast3d}, {4, Preserve}}, number,
                                    "the memory format");
}

std::int64_t example_size(const Document& size) {
  const auto [tag, value] = untag(size);
  const Document& number = tag == "as_expr" ? value.at("hint").at("as_int") : value;
  TORCH_CHECK(number.is_number_integer(), "a size is not an integer");
  return number.get<std::int64_t>();
}

std::vector<std::int64_t> example_sizes(const Document::array_t& sizes) {
  std::vector<std::int64_t> examples(sizes.size());
  std::ranges::transform(sizes, examples.begin(), example_size);
  return examples;
}

void refuse_unsupported(const std::string& what) {
  throw CannotTell("the exported program uses " + what + ", which memcast cannot follow",
                   "Export the model without that part.");
}

}  // namespace memcast::exported
