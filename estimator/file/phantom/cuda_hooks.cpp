// Tells LibTorch that there is one CUDA card, with cuDNN, so that its composite operators take their CUDA branches.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "estimator/file/phantom/device.h"
#include "estimator/file/phantom/linked_release.h"

namespace memcast {
namespace {

struct PhantomHooks final : at::CUDAHooksInterface {
  void init() const override {}
  [[nodiscard]] bool isBuilt() const override { return true; }  // Or autograd finds no accelerator.
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasCUDA() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return false; }
  [[nodiscard]] c10::DeviceIndex deviceCount() const override { return 1; }
  [[nodiscard]] c10::DeviceIndex getCurrentDevice() const override { return 0; }
  [[nodiscard]] c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetDefaultCPUAllocator(); }

  [[nodiscard]] bool hasCuDNN() const override { return true; }
  [[nodiscard]] bool compiledWithCuDNN() const override { return true; }
  [[nodiscard]] long versionCuDNN() const override {
    return current_run().device != nullptr ? PhantomDevice::current().platform().cudnn_version : cudnn_version_of({});
  }
  [[nodiscard]] long versionRuntimeCuDNN() const override { return versionCuDNN(); }
  [[nodiscard]] double batchnormMinEpsilonCuDNN() const override { return 0; }
  [[nodiscard]] bool supportsDilatedConvolutionWithCuDNN() const override { return true; }
  [[nodiscard]] bool supportsDepthwiseConvolutionWithCuDNN() const override { return true; }
  [[nodiscard]] bool supportsBFloat16ConvolutionWithCuDNNv8() const override {
    return PhantomDevice::current().card().capability >= 80;
  }
};

/// One device and one stream, with nothing to switch or wait for.
struct PhantomGuard final : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  [[nodiscard]] c10::Device getDevice() const override { return {c10::kCUDA, 0}; }
  [[nodiscard]] c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  [[nodiscard]] c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  [[nodiscard]] c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, getDevice());
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

// A Python process has long since asked for the hooks, and LibTorch keeps the first that it got for good. They have no
// data, so the phantom's take their place.
static_assert(sizeof(PhantomHooks) == sizeof(at::CUDAHooksInterface));
const auto* const kHooks = new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) PhantomHooks;
const c10::impl::DeviceGuardImplRegistrar kGuard(c10::kCUDA, new PhantomGuard);

}  // namespace
}  // namespace memcast
