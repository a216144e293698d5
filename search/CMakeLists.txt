memcast_library(search STATIC
  advising.cpp card_search.cpp checkpoint_choice.cpp gating.cpp remedies.cpp script_advice.cpp size_search.cpp sizing.cpp unstated.cpp worst_case.cpp)
target_link_libraries(memcast_search PUBLIC memcast_analysis)
