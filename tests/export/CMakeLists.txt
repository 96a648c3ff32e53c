tracewell_test(export SOURCES formats.c LIBRARIES test_support)
tracewell_test(tight_memory SOURCES tight_memory.c LIBRARIES test_support)
tracewell_test(long_reads SOURCES long_reads.c LIBRARIES test_support)
