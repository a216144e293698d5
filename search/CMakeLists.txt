memcast_library(search STATIC
  advising.cpp sizes/card_search.cpp checkpoint_choice.cpp gating.cpp remedies.cpp script_advice.cpp sizes/size_search.cpp sizes/length_search.cpp sizes/sizing.cpp unstated.cpp worst_case.cpp)
target_link_libraries(memcast_search PUBLIC memcast_analysis)
