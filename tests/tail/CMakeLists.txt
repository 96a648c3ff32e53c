tracewell_test(tail_events SOURCES events.c watch.c LIBRARIES test_support)
tracewell_test(tail_gaps SOURCES gaps.c watch.c LIBRARIES test_support)
tracewell_test(tail_recordings SOURCES recordings.c watch.c LIBRARIES test_support)

add_executable(tail-latency)
tracewell_sources(tail-latency ../bench/tail_latency.c watch.c)
target_link_libraries(tail-latency PRIVATE test_support)
set_target_properties(tail-latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
