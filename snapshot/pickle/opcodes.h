// The instructions of Python's pickle format that make plain data. `pickletools` describes them.
#pragma once

#include <cstdint>

namespace memcast::pickle {

enum class Op : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBytes4 = 'B',
  kBytes1 = 'C',
  kFloat = 'G',
  kInt4 = 'J',
  kInt1 = 'K',
  kInt2 = 'M',
  kNone = 'N',
  kText4 = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kGet1 = 'h',
  kGet4 = 'j',
  kPut1 = 'q',
  kPut4 = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8a,
  kText1 = 0x8c,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kMemoize = 0x94,
  kFrame = 0x95,

  // These name a function to call.
  kGlobal = 'c',
  kStackGlobal = 0x93,
};

}  // namespace memcast::pickle
