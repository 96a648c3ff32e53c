tracewell_test(export SOURCES formats.c LIBRARIES test_support)
