#include "report/module_rises.h"

#include <algorithm>
#include <functional>

namespace memcast {
namespace {

template <class Combine>
std::map<std::string, Bytes> combine_rises(const Profile& profile, int step, Combine combine) {
  std::map<std::string, Bytes> rises;
  Bytes found = 0;
  for (const CurvePoint& point : profile.curve) {
    if (point.edge == Edge::kAfter && point.place.step == step && point.place.module) {
      Bytes& rise = rises[*point.place.module];
      rise = combine(rise, point.peak_allocated - found);
    }
    found = point.allocated;
  }
  return rises;
}

}  // namespace

std::map<std::string, Bytes> module_rises(const Profile& profile, int step) {
  return combine_rises(profile, step, std::plus());
}

std::map<std::string, Bytes> highest_module_rises(const Profile& profile, int step) {
  return combine_rises(profile, step, [](Bytes one, Bytes other) { return std::max(one, other); });
}

}  // namespace memcast
