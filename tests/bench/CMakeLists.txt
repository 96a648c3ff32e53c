add_executable(generate-trace)
tracewell_sources(generate-trace generate_trace.c)
target_link_libraries(generate-trace PRIVATE protocol)
set_target_properties(generate-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
