add_executable(sample-trace)
tracewell_sources(sample-trace sample_trace.c)
target_link_libraries(sample-trace PRIVATE protocol)
set_target_properties(sample-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
