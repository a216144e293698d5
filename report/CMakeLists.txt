memcast_library(report STATIC
  advice_report.cpp baseline.cpp chart.cpp comparison.cpp comparison_text.cpp csv.cpp fit_report.cpp gate.cpp
  gate_text.cpp html.cpp json.cpp module_rises.cpp profile.cpp style.cpp summary.cpp svg.cpp table.cpp terminal.cpp)
target_link_libraries(memcast_report PUBLIC memcast_support)

# embed(NAME FILE...) joins files of page/ into the string literal NAME.inc.
function(embed name)
  foreach(file ${ARGN})
    file(READ page/${file} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  endforeach()
  file(CONFIGURE OUTPUT page/${name}.inc CONTENT "R\"page(@text@)page\"\n" @ONLY)
endfunction()
embed(page.html page.html)
embed(page.css page.css)
embed(page.js common.js chart.js tables.js page.js)
target_include_directories(memcast_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
