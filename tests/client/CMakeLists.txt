add_library(client_support STATIC)
tracewell_sources(client_support checks.c relay.c)
target_link_libraries(client_support PUBLIC test_support)

foreach(name shedder spool)
  tracewell_test(client_${name} SOURCES ${name}.c LIBRARIES client_support uploader)
endforeach()
foreach(name resume follow watch reading crashes)
  tracewell_test(client_${name} SOURCES ${name}.c LIBRARIES client_support)
endforeach()
tracewell_test(client_parts LIBRARIES test_support uploader
               SOURCES parts.c ${PROJECT_SOURCE_DIR}/client/command/units.c)

add_library(shifted_clock MODULE)
tracewell_sources(shifted_clock shifted_clock.c)
target_compile_options(shifted_clock PRIVATE -fno-sanitize=all) # it runs before they are ready
tracewell_test(client_clocks SOURCES clocks.c LIBRARIES client_support uploader)
target_compile_definitions(test_client_clocks PRIVATE
                           SHIFTED_CLOCK_LIBRARY="$<TARGET_FILE:shifted_clock>")
add_dependencies(test_client_clocks shifted_clock)
