memcast_library(cli STATIC estimate_command.cpp gpus_command.cpp inspect_command.cpp job_options.cpp output.cpp run.cpp)
target_link_libraries(memcast_cli PUBLIC memcast_estimator PRIVATE CLI11::CLI11)
target_compile_definitions(memcast_cli PRIVATE MEMCAST_VERSION="${PROJECT_VERSION}")
target_precompile_headers(memcast_cli PRIVATE <CLI/CLI.hpp>)

add_executable(memcast main.cpp)
memcast_configure(memcast)
target_link_libraries(memcast PRIVATE memcast_cli memcast_estimator)
