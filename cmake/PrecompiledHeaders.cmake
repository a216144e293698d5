# Reading the libraries' headers takes much of each target's time, so that is done once.
#
# memcast_precompile(KIND TARGET...) gives those targets the headers of that kind: `plain`, or `torch` for LibTorch's too.
# They must be libraries, since an executable is compiled with other flags.
set(plain_headers <algorithm> <filesystem> <functional> <map> <ranges> <set> <fmt/format.h> <nlohmann/json.hpp>)
set(torch_headers ${plain_headers} <torch/csrc/jit/api/module.h> <torch/library.h>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

function(memcast_precompile kind)
  add_library(${kind}_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  memcast_configure(${kind}_headers)
  set_target_properties(${kind}_headers PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${kind}_headers PRIVATE ${MEMCAST_FMT} nlohmann_json::nlohmann_json
    $<$<STREQUAL:${kind},torch>:LibTorch::cpu>)
  target_precompile_headers(${kind}_headers PRIVATE ${${kind}_headers})
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${kind}_headers)
  endforeach()
endfunction()
