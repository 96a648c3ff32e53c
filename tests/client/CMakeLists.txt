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
