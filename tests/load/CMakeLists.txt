# Benchmarks, as build/tests/load_NAME. Each starts a server of its own on loopback.
foreach(name devices traces)
  add_executable(load_${name})
  tracewell_sources(load_${name} ${name}.c measure.c)
  target_link_libraries(load_${name} PRIVATE test_support)
  set_target_properties(load_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(load_${name} tracewelld)
endforeach()

# Small runs, for what they check rather than for what they measure.
add_test(NAME load_devices COMMAND load_devices 200 2)
add_test(NAME load_traces COMMAND load_traces 2000)
