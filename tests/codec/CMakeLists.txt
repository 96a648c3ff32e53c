tracewell_test(codec SOURCES pages.c samples.c LIBRARIES test_support storage)
