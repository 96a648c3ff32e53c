tracewell_test(import_ftrace SOURCES text.c LIBRARIES test_support)
