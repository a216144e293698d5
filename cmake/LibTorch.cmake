# Defines LibTorch::cpu from the LibTorch under CMAKE_PREFIX_PATH.
#
# find_package(Torch) is not used: against a CUDA distribution it links torch_cuda, whose kernels would take the
# dispatch key that the phantom device needs.
find_library(LibTorch_CPU_LIBRARY torch_cpu)
find_library(LibTorch_C10_LIBRARY c10)
find_path(LibTorch_INCLUDE_DIR torch/csrc/jit/api/module.h)
if(NOT LibTorch_CPU_LIBRARY OR NOT LibTorch_C10_LIBRARY OR NOT LibTorch_INCLUDE_DIR)
  message(FATAL_ERROR "LibTorch was not found. Add the folder that holds its lib/ and include/ to "
                      "-DCMAKE_PREFIX_PATH, or run `make`, which installs it.")
endif()

add_library(LibTorch::cpu INTERFACE IMPORTED)
target_include_directories(LibTorch::cpu INTERFACE
  ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
# Makes LibTorch's own headers include single operators, not all of them.
target_compile_definitions(LibTorch::cpu INTERFACE AT_PER_OPERATOR_HEADERS)
