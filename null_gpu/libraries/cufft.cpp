// cuFFT. PyTorch asks it for the size of each plan's workspace, and allocates that itself.
#include <cstddef>

#include "hardware/fft_workspace.h"
#include "null_gpu/stub.h"

extern "C" int cufftCreate(int* plan) { return *plan = 1, 0; }
SUCCEEDS(cufftDestroy)
SUCCEEDS(cufftSetAutoAllocation)
SUCCEEDS(cufftSetStream)
SUCCEEDS(cufftSetWorkArea)
LAUNCHES(cufftXtExec)

extern "C" int cufftXtMakePlanMany(int, int rank, const std::int64_t* sizes, void*, std::int64_t, std::int64_t, int,
                                   void*, std::int64_t, std::int64_t, int, std::int64_t batch, std::size_t* bytes,
                                   int type) {
  constexpr int kComplexFloat = 4;
  constexpr int kComplexDouble = 5;
  const memcast::Bytes of_others = type == kComplexFloat ? 8 : 4;
  *bytes =
      memcast::fft_workspace({sizes, static_cast<std::size_t>(rank)}, batch, type == kComplexDouble ? 16 : of_others);
  return 0;
}
