// NVML, which PyTorch opens by its file name to count the cards, and for the text of an out-of-memory error.
#include <cstdlib>

extern "C" {
int nvmlInit() { return 0; }
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2() { return 0; }
int nvmlDeviceGetNvLinkRemoteDeviceType() { return 0; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return 0; }
int nvmlSystemGetCudaDriverVersion_v2() { return 0; }
int nvmlDeviceGetComputeRunningProcesses(void*, unsigned* count) { return *count = 0, 0; }

// PyTorch counts those of them that CUDA_VISIBLE_DEVICES names.
int nvmlDeviceGetCount_v2(unsigned* count) {
  constexpr unsigned kMostCards = 128;
  return *count = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr ? kMostCards : 1, 0;
}
}
