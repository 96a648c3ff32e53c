# On the quick start's trace. `run` takes folders of real ones.
set(sample ${CMAKE_CURRENT_BINARY_DIR}/sample.pftrace)
add_custom_command(OUTPUT ${sample} DEPENDS workers
  COMMAND env -u TRACEWELL_SERVER TRACEWELL_FILE=${sample} $<TARGET_FILE:workers>)
add_custom_target(conformance_sample ALL DEPENDS ${sample})
add_test(NAME conformance COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${sample}
  --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --restart --tiny-blocks --inline --windows 3 --merge)
set_tests_properties(conformance PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
add_test(NAME conformance_bucket COMMAND with-bucket ${CMAKE_CURRENT_SOURCE_DIR}/run ${sample}
  --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --store s3://traces --restart --windows 1 --merge)
set_tests_properties(conformance_bucket PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
