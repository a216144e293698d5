#include "ir/inputs/input_values.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/scalar_tensor.h>

#include <cmath>

#include "ir/graph/dtypes.h"
#include "ir/inputs/input_spec.h"
#include "ir/inputs/input_tree.h"
#include "support/text.h"

namespace memcast {
namespace {

using c10::IValue;
using c10::TypeKind;

/// Rounding is allowed, and wrapping around or cutting off a fraction is not.
bool can_hold(c10::ScalarType dtype, double value) {
  const double held = at::scalar_tensor(value, at::kDouble).to(dtype).item().toComplexDouble().real();
  return std::abs(held - value) <= std::abs(value) / 100;
}

/// The items of `[8x32, [2, 3]]` or of `1, 2`.
std::vector<std::string> split_outside_brackets(std::string_view text) {
  const bool is_enclosed = text.size() > 1 && ((text.starts_with('[') && text.ends_with(']')) ||
                                               (text.starts_with('(') && text.ends_with(')')));
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char letter : is_enclosed ? text.substr(1, text.size() - 2) : text) {
    depth += static_cast<int>(letter == '[' || letter == '(') - static_cast<int>(letter == ']' || letter == ')');
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else if (letter != ' ' || !items.back().empty()) {
      items.back() += letter;
    }
  }
  if (items.back().empty()) items.pop_back();
  return items;
}

class ValueMaker {
 public:
  ValueMaker(BoundInputs& bound, std::string name, const Dimensions& dimensions, const InferDtype& infer_dtype)
      : bound_(bound), name_(std::move(name)), dimensions_(dimensions), infer_dtype_(infer_dtype) {}

  IValue make(const c10::TypePtr& type, const Json& given) {
    switch (type->kind()) {
      case TypeKind::TensorType:
        return make_tensor(type, given);
      case TypeKind::OptionalType: {
        const std::string word = given.is_structured() ? "" : lowercase(plain_text(given));
        return word == "null" || word == "none" ? note(IValue()) : make(type->containedType(0), given);
      }
      case TypeKind::ListType:
        return make_list(type, given);
      case TypeKind::TupleType:
        return make_tuple(type->expect<c10::TupleType>(), given);
      case TypeKind::DictType:
        return make_dict(type, given);
      case TypeKind::UnionType:
        return make_any_of(type, given);
      default:
        return note(read_plain(type, given));
    }
  }

 private:
  [[noreturn]] void refuse(const c10::TypePtr& type, const Json& given) const {
    constexpr std::size_t kMostShown = 80;
    throw BadInput(fmt::format("{} should be {}, and got {}", name_, type->annotation_str(),
                               on_one_line(given).substr(0, kMostShown)),
                   "docs/reference/inputs.md shows how to write each type.");
  }

  IValue note(IValue value) {
    bound_.others.push_back({name_, python_text(value)});
    return value;
  }

  IValue make_item(const c10::TypePtr& type, const Json& given, const IValue& key, const std::string& label) {
    const std::string outer = std::exchange(name_, path_of_item(name_, label));
    keys_.push_back(key);
    IValue item = make(type, given);
    keys_.pop_back();
    name_ = outer;
    return item;
  }

  /// Also the name of a dimension.
  [[nodiscard]] std::optional<std::int64_t> read_whole_number(const std::string& text) const {
    if (const auto named = dimensions_.find(trim(text)); named != dimensions_.end()) return named->second;
    if (text.size() == 1 && std::isupper(static_cast<unsigned char>(text[0])) != 0) {
      throw UnknownDimension(
          {fmt::format("{} is {}, which has no value", name_, text), "Give a number, or add --dimension."}, text);
    }
    return to_number<std::int64_t>(trim(text));
  }

  [[nodiscard]] IValue read_plain(const c10::TypePtr& type, const Json& given) const {
    if (given.is_structured()) refuse(type, given);
    const std::string text = plain_text(given);
    const std::string word = lowercase(trim(text));
    const TypeKind kind = type->kind();
    if (kind == TypeKind::StringType && !given.is_null()) return text;
    if (kind == TypeKind::NoneType && (word == "none" || word == "null")) return {};
    if (kind == TypeKind::BoolType && (word == "true" || word == "1")) return true;
    if (kind == TypeKind::BoolType && (word == "false" || word == "0")) return false;
    if (kind == TypeKind::DeviceObjType && word == "cpu") return c10::Device(c10::kCPU);
    if (kind == TypeKind::DeviceObjType && word.starts_with("cuda")) return c10::Device(c10::kCUDA, 0);
    if (kind == TypeKind::IntType || kind == TypeKind::NumberType) {
      if (const auto whole = read_whole_number(text)) return *whole;
    }
    const auto number = to_number<double>(word);
    if (number && (kind == TypeKind::FloatType || kind == TypeKind::NumberType)) return *number;
    refuse(type, given);
  }

  /// Takes `"8x128:int64"`, `[8, 128]` or `{"shape": [8, 128], "dtype": "int64", "fill": 1}`.
  [[nodiscard]] std::string tensor_text(const c10::TypePtr& type, const Json& given) const {
    if (given.is_object()) {
      const auto count = [&](const char* key) { return given.count(key); };
      if (!given.contains("shape") || count("shape") + count("dtype") + count("fill") < given.size()) {
        refuse(type, given);
      }
      const Json dtype = given.value("dtype", Json());
      const Json fill = given.value("fill", Json());
      return fmt::format(
          "{}{}{}", tensor_text(type, given.at("shape")), dtype.is_null() ? "" : ":" + plain_text(dtype),
          fill.is_null() ? "" : ":fill=" + plain_text(fill.is_boolean() ? Json(fill.get<bool>() ? 1 : 0) : fill));
    }
    if (given.is_string()) {
      const std::string text = given.get<std::string>();
      const bool is_json = text.find_first_of("[{") == 0 && text.find('"') != std::string::npos;
      return is_json ? tensor_text(type, parse_json(text, name_)) : text;
    }
    // Text that starts with a digit is a whole shape, as when a name is given twice.
    const auto is_shape = [](const Json& size) {
      return size.is_string() && plain_text(size).find_first_of("0123456789") == 0;
    };
    if (!given.is_array() || std::ranges::any_of(given, is_shape)) refuse(type, given);
    std::string sizes;
    for (const Json& size : given) sizes += plain_text(size) + ',';
    return fmt::format("({})", sizes);
  }

  IValue make_tensor(const c10::TypePtr& type, const Json& given) {
    const InputSpec spec = parse_input_spec(tensor_text(type, given), dimensions_);
    const c10::ScalarType dtype = spec.dtype ? *spec.dtype : infer_dtype_(keys_);
    if (spec.fill && !can_hold(dtype, *spec.fill)) {
      throw BadInput(fmt::format("{} is {}, which cannot hold {}", name_, name_of(dtype), *spec.fill),
                     "Give another fill value, or another dtype.");
    }
    bound_.tensors.push_back({name_, spec.shape, dtype, !spec.dtype, spec.fill});
    return at::empty({0}, at::kMeta);
  }

  /// The items of a list or a tuple: from an array, from an object with their numbers or names, or from text.
  [[nodiscard]] Json items_of(const c10::TypePtr& type, const Json& given,
                              const std::vector<std::string>& names = {}) const {
    if (given.is_array()) return given;
    Json items = Json::array();
    if (given.is_object()) {
      while (items.size() < given.size()) {
        const bool is_named = items.size() < names.size() && given.contains(names[items.size()]);
        const std::string key = is_named ? names[items.size()] : std::to_string(items.size());
        if (!given.contains(key)) refuse(type, given);
        items.push_back(given.at(key));
      }
      return items;
    }
    if (!given.is_string()) refuse(type, given);
    const std::string_view text = trim(given.get_ref<const std::string&>());
    if (text.find_first_of("\"{") != std::string_view::npos) {
      const Json parsed = parse_json(text, name_);
      return parsed.is_string() ? Json::array({parsed}) : items_of(type, parsed, names);
    }
    const std::vector<std::string> parts = split_outside_brackets(text);
    const auto is_whole_shape = [](const std::string& part) {
      return part.find_first_of("xX*[(") != std::string::npos || part.find("×") != std::string::npos;
    };
    const bool is_one_shape =
        type->isSubtypeOf(*c10::ListType::ofTensors()) && !parts.empty() && std::ranges::none_of(parts, is_whole_shape);
    return is_one_shape ? Json::array({given}) : Json(parts);
  }

  IValue make_list(const c10::TypePtr& type, const Json& given) {
    const c10::impl::GenericList list(type->containedType(0));
    for (const Json& item : items_of(type, given)) {
      list.push_back(
          make_item(type->containedType(0), item, static_cast<std::int64_t>(list.size()), std::to_string(list.size())));
    }
    return list.empty() ? note(list) : list;
  }

  IValue make_tuple(const c10::TupleTypePtr& type, const Json& given) {
    std::vector<std::string> names;
    if (type->schema()) {
      for (const c10::Argument& field : type->schema()->arguments()) names.push_back(field.name());
    }
    const Json items = items_of(type, given, names);
    if (items.size() != type->elements().size()) refuse(type, given);
    std::vector<IValue> elements;
    elements.reserve(items.size());
    for (std::size_t index = 0; index < items.size(); ++index) {
      elements.push_back(make_item(type->elements()[index], items[index], static_cast<std::int64_t>(index),
                                   names.empty() ? std::to_string(index) : names[index]));
    }
    return c10::ivalue::Tuple::createNamed(std::move(elements), type);
  }

  IValue make_dict(const c10::TypePtr& type, const Json& given) {
    const bool is_text = given.is_string() && trim(plain_text(given)).starts_with('{');
    const Json items = is_text ? parse_json(plain_text(given), name_) : given;
    if (!items.is_object()) refuse(type, given);
    const c10::impl::GenericDict dict(type->containedType(0), type->containedType(1));
    for (const auto& item : items.items()) {
      const IValue key = read_plain(type->containedType(0), item.key());
      if (dict.contains(key)) refuse(type, given);
      dict.insert(key, make_item(type->containedType(1), item.value(), key, item.key()));
    }
    return dict.empty() ? note(dict) : dict;
  }

  /// The first type that the value can be read as. A bare number is not taken for a shape while a number will do.
  IValue make_any_of(const c10::TypePtr& type, const Json& given) {
    std::vector<c10::TypePtr> choices = type->containedTypes().vec();
    std::ranges::stable_sort(choices, {}, [](const c10::TypePtr& choice) {
      return std::pair(choice->kind() == TypeKind::StringType, !choice->isSubtypeOf(*c10::NumberType::get()));
    });
    for (const c10::TypePtr& choice : choices) {
      BoundInputs trial;
      try {
        ValueMaker(trial, name_, dimensions_, infer_dtype_).make(choice, given);
      } catch (const BadInput&) {
        continue;
      }
      return make(choice, given);
    }
    refuse(type, given);
  }

  BoundInputs& bound_;
  std::string name_;
  std::vector<IValue> keys_;
  const Dimensions& dimensions_;
  const InferDtype& infer_dtype_;
};

}  // namespace

void add_value(BoundInputs& bound, const c10::Argument& argument, const Json& given, const Dimensions& dimensions,
               const InferDtype& infer_dtype) {
  bound.values.push_back(ValueMaker(bound, argument.name(), dimensions, infer_dtype).make(argument.type(), given));
}

std::string python_text(const c10::IValue& value) {
  if (value.isTensor()) return "a tensor";
  if (value.isDouble()) return on_one_line(value.toDouble());
  return value.isString() ? on_one_line(value.toStringRef()) : c10::str(value);
}

}  // namespace memcast
