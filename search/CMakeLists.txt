memcast_library(search STATIC
  advising.cpp checkpoint_choice.cpp gating.cpp remedies.cpp script_advice.cpp unstated.cpp workers.cpp
  worst_case.cpp
  plan/candidates.cpp plan/model_layouts.cpp plan/planning.cpp plan/time_bound.cpp
  sizes/card_search.cpp sizes/length_search.cpp sizes/size_search.cpp sizes/sizing.cpp)
target_link_libraries(memcast_search PUBLIC memcast_analysis)
