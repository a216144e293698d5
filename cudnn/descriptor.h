// cuDNN's descriptors as plain data, so that they can be built in one process and asked about in another.
// The numbers are those of its graph API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace memcast::cudnn {

namespace kind {
inline constexpr int kEngine = 2;
inline constexpr int kConfiguration = 3;
inline constexpr int kHeuristics = 4;
inline constexpr int kPlan = 5;
inline constexpr int kGraph = 15;
inline constexpr int kVariantPack = 16;
inline constexpr int kTensor = 17;
inline constexpr int kReduction = 22;
inline constexpr int kCard = 38;
}  // namespace kind

namespace type {
inline constexpr int kHandle = 0;
inline constexpr int kDataType = 1;
inline constexpr int kBoolean = 2;
inline constexpr int kInt64 = 3;
inline constexpr int kFloat = 4;
inline constexpr int kDouble = 5;
inline constexpr int kPointer = 6;
inline constexpr int kHeuristicMode = 8;
inline constexpr int kNumericalNote = 11;
inline constexpr int kDescriptor = 15;
inline constexpr int kBehaviourNote = 19;
inline constexpr int kInt32 = 23;
inline constexpr int kChar = 24;
}  // namespace type

namespace attribute {
inline constexpr int kHeuristicsMode = 200;
inline constexpr int kHeuristicsGraph = 201;
inline constexpr int kHeuristicsResults = 202;
inline constexpr int kHeuristicsCard = 204;
inline constexpr int kConfigurationEngine = 300;
inline constexpr int kConfigurationWorkspace = 303;
inline constexpr int kPlanConfiguration = 401;
inline constexpr int kPlanWorkspace = 402;
inline constexpr int kPlanCard = 407;
inline constexpr int kGraphOperations = 801;
inline constexpr int kGraphEngineCount = 802;
inline constexpr int kTensorAlignment = 900;
inline constexpr int kTensorDataType = 901;
inline constexpr int kTensorSizes = 902;
inline constexpr int kTensorStrides = 903;
inline constexpr int kTensorId = 906;
inline constexpr int kTensorIsVirtual = 907;
inline constexpr int kTensorIsByValue = 908;
inline constexpr int kPackWorkspace = 1003;
inline constexpr int kEngineNumericalNotes = 1303;
inline constexpr int kEngineBehaviourNotes = 1305;
inline constexpr int kEngineCard = 1307;
inline constexpr int kReductionInput = 1610;
inline constexpr int kCardJson = 2702;
}  // namespace attribute

enum class DataType : std::uint8_t {
  kFloat = 0,
  kDouble = 1,
  kHalf = 2,
  kInt32 = 4,
  kBFloat16 = 9,
  kInt64 = 10,
  kBoolean = 11
};

/// The lists of engines that cuDNN gives for a graph. PyTorch tries the usual one, and then the fallbacks.
inline constexpr int kUsualList = 0;
inline constexpr int kFallbackList = 2;

struct Descriptor;

struct Attribute {
  int name = 0;
  int type = 0;
  std::vector<std::int64_t> values;  ///< The bits of each.
  std::vector<Descriptor> parts;     ///< In place of values, where those are descriptors.
};

struct Descriptor {
  int kind = 0;
  std::vector<Attribute> attributes;

  /// One without values, if it has not been set.
  [[nodiscard]] const Attribute& operator[](int name) const;
};

/// Of one value, in the arrays that cuDNN takes and gives.
std::size_t width_of(int type);

std::vector<std::int64_t> values_from(const void* array, int type, std::size_t count);
void write_values(std::span<const std::int64_t> values, int type, void* array);

/// A tensor as a kernel sees it.
struct Operand {
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  DataType data_type = DataType::kFloat;
  std::int64_t alignment = 16;

  [[nodiscard]] std::int64_t bytes() const;  ///< Of a dense tensor of floating-point numbers.
};

Descriptor describe(const Operand& tensor, std::int64_t id);
Operand operand_in(const Descriptor& tensor);
Attribute part(int name, Descriptor descriptor);
Descriptor graph_of(std::vector<Descriptor> operations);

}  // namespace memcast::cudnn
