tracewell_test(find_distribution SOURCES distribution.c LIBRARIES test_support storage)
tracewell_test(find_digests SOURCES digests.c LIBRARIES fuzz_support)
foreach(name model slices command)
  tracewell_test(find_${name} SOURCES ${name}.c LIBRARIES test_support)
endforeach()

# On the quick start's trace. It takes real ones too.
add_test(NAME find_in_perfetto COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in_perfetto.py
  ${PROJECT_BINARY_DIR}/tests/conformance/sample.pftrace --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_test(NAME find_guide COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guide.py
  --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(find_in_perfetto find_guide PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
