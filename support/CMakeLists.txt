memcast_library(support STATIC
  activity.cpp bytes.cpp errors.cpp files.cpp json.cpp limits.cpp patterns.cpp shares.cpp text.cpp
  process/watchdog.cpp)
find_package(Threads REQUIRED)
target_link_libraries(memcast_support PUBLIC ${MEMCAST_FMT} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads)
