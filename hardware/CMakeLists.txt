memcast_library(hardware STATIC
  card_choice.cpp cards.cpp nccl.cpp rates.cpp torch_release.cpp)
target_link_libraries(memcast_hardware PUBLIC memcast_report PRIVATE ${CMAKE_DL_LIBS})
