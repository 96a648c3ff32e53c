foreach(name edges hostile connections)
  tracewell_test(limits_${name} SOURCES ${name}.c floods.c LIBRARIES fuzz_support)
endforeach()
