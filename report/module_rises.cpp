#include "report/module_rises.h"

namespace memcast {

std::map<std::string, Bytes> module_rises(const Profile& profile, int step) {
  std::map<std::string, Bytes> rises;
  Bytes found = 0;
  for (const CurvePoint& point : profile.curve) {
    if (point.edge == Edge::kAfter && point.place.step == step && point.place.module) {
      rises[*point.place.module] += point.peak_allocated - found;
    }
    found = point.allocated;
  }
  return rises;
}

}  // namespace memcast
