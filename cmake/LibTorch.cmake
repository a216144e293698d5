# Defines LibTorch::cpu from the LibTorch under CMAKE_PREFIX_PATH, and LibTorch::cuda if that has CUDA.
#
# find_package(Torch) is not used: against a CUDA distribution it links torch_cuda, whose kernels would take the
# dispatch key that the phantom device needs.
find_library(LibTorch_CPU_LIBRARY torch_cpu HINTS ${LibTorch_HINTS})
find_library(LibTorch_C10_LIBRARY c10 HINTS ${LibTorch_HINTS})
find_path(LibTorch_INCLUDE_DIR torch/csrc/jit/api/module.h HINTS ${LibTorch_HINTS})
if(NOT LibTorch_CPU_LIBRARY OR NOT LibTorch_C10_LIBRARY OR NOT LibTorch_INCLUDE_DIR)
  message(FATAL_ERROR "LibTorch was not found. Add the folder that holds its lib/ and include/ to "
                      "-DCMAKE_PREFIX_PATH, or run `make`, which installs it.")
endif()

# conda's Python package has links to them, from where their own libraries are not found.
file(REAL_PATH ${LibTorch_CPU_LIBRARY} LibTorch_CPU_LIBRARY)
file(REAL_PATH ${LibTorch_C10_LIBRARY} LibTorch_C10_LIBRARY)

add_library(LibTorch::cpu INTERFACE IMPORTED)
target_include_directories(LibTorch::cpu INTERFACE
  ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
# Makes LibTorch's own headers include single operators, not all of them.
target_compile_definitions(LibTorch::cpu INTERFACE AT_PER_OPERATOR_HEADERS)

cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH LibTorch_LIBRARY_DIR)
find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS ${LibTorch_LIBRARY_DIR} NO_DEFAULT_PATH)
find_library(LibTorch_C10_CUDA_LIBRARY c10_cuda PATHS ${LibTorch_LIBRARY_DIR} NO_DEFAULT_PATH)
if(NOT LibTorch_CUDA_LIBRARY OR NOT LibTorch_C10_CUDA_LIBRARY)
  return()
endif()

# find_package(CUDAToolkit) wants nvcc, and measuring needs only the runtime.
set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
find_path(CudaRuntime_INCLUDE_DIR crt/host_defines.h
  HINTS ${CudaRuntime_HINTS} ${LibTorch_LIBRARY_DIR}/.. PATHS ${toolkits} PATH_SUFFIXES targets/x86_64-linux/include include)
find_library(CudaRuntime_LIBRARY NAMES cudart libcudart.so.13 libcudart.so.12 NAMES_PER_DIR
  HINTS ${CudaRuntime_HINTS} ${LibTorch_LIBRARY_DIR} PATHS ${toolkits} PATH_SUFFIXES lib64 lib)
if(NOT CudaRuntime_INCLUDE_DIR OR NOT CudaRuntime_LIBRARY)
  message(WARNING "LibTorch has CUDA, but the CUDA Toolkit was not found, so `memcast measure` is left out. "
                  "Name the toolkit with -DCUDAToolkit_ROOT.")
  return()
endif()

add_library(LibTorch::cuda INTERFACE IMPORTED)
# PyPI's runtime has all its headers but crt/, and those that come with crt/ may be of another CUDA.
cmake_path(GET CudaRuntime_LIBRARY PARENT_PATH runtime_folder)
if(EXISTS ${runtime_folder}/../include/cuda_runtime_api.h)
  target_include_directories(LibTorch::cuda INTERFACE ${runtime_folder}/../include)
endif()
target_include_directories(LibTorch::cuda INTERFACE ${CudaRuntime_INCLUDE_DIR})
# Nothing names a symbol of torch_cuda: it registers its kernels when it is loaded.
target_link_libraries(LibTorch::cuda INTERFACE
  -Wl,--push-state,--no-as-needed ${LibTorch_CUDA_LIBRARY} -Wl,--pop-state
  ${LibTorch_C10_CUDA_LIBRARY} ${CudaRuntime_LIBRARY} LibTorch::cpu)
