memcast_library(report STATIC
  chart.cpp comparison.cpp comparison_text.cpp csv.cpp html.cpp module_rises.cpp rank_comparison.cpp svg.cpp
  terminal.cpp
  gate/baseline.cpp gate/gate.cpp gate/gate_text.cpp
  page/flame.cpp page/module_table.cpp page/outline.cpp
  profile/json.cpp profile/profile.cpp
  search/advice_report.cpp search/fit_report.cpp search/plan_page.cpp search/plan_report.cpp
  text/changes.cpp text/grouping.cpp text/peak_tables.cpp text/serving.cpp text/style.cpp text/summary.cpp text/table.cpp)
target_link_libraries(memcast_report PUBLIC memcast_recording)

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
embed(plan.html plan.html)
embed(plan.css page.css)
embed(page.css page.css)
embed(page.js common.js scale.js chart.js findings.js flame.js tables.js tree.js page.js)
target_include_directories(memcast_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
