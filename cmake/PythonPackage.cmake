# For `pip install`: finds the PyTorch that is installed, and puts the executables into the package.

# pip hides the user's packages from a build through these two variables.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${Python_EXECUTABLE} -c
          "import importlib.metadata as m, importlib.util as u, sys
print(m.version('torch').partition('+')[0], u.find_spec('torch').submodule_search_locations[0], sys.base_prefix, sep=';')"
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "memcast is built against your PyTorch, and none is installed. Install it first. "
                      "With uv, also give --no-build-isolation.")
endif()
list(POP_FRONT found torch_version torch_folder python_prefix)

# conda keeps LibTorch, and the other libraries, in the environment's own lib/ and include/.
list(PREPEND CMAKE_PREFIX_PATH ${torch_folder} ${python_prefix})
# PyPI's CUDA runtime comes in a package beside PyTorch, and Triton has the headers that it lacks.
cmake_path(GET torch_folder PARENT_PATH packages)
set(CudaRuntime_HINTS ${packages}/triton/backends/nvidia ${packages}/nvidia/cu13 ${packages}/nvidia/cuda_runtime)

function(memcast_install_into_package)
  file(WRITE ${PROJECT_BINARY_DIR}/torch-version "${torch_version}\n")
  install(FILES ${PROJECT_BINARY_DIR}/torch-version DESTINATION memcast/bin)
  install(TARGETS memcast DESTINATION memcast/bin)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/memcast/runtime DESTINATION memcast/lib/memcast)
  if(TARGET memcast-measure)
    install(TARGETS memcast-measure DESTINATION memcast/bin)
    set_target_properties(memcast-measure PROPERTIES INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_runtime/lib")
  endif()
endfunction()
