add_library(floods OBJECT)
tracewell_sources(floods floods.c)
target_link_libraries(floods PUBLIC fuzz_support)

foreach(name edges hostile connections)
  tracewell_test(limits_${name} SOURCES ${name}.c LIBRARIES floods)
endforeach()
