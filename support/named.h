// Tables that give each value of an enum the name that users know it by.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace memcast {

template <class Value>
using Named = std::pair<std::string_view, Value>;

template <class Value, std::size_t kCount>
std::string name_in(const std::array<Named<Value>, kCount>& names, std::type_identity_t<Value> value) {
  return std::string(std::ranges::find(names, value, &Named<Value>::second)->first);
}

}  // namespace memcast
