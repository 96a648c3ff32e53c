tracewell_test(json_reading SOURCES reading.c LIBRARIES test_support)
tracewell_test(json_resuming SOURCES resuming.c LIBRARIES test_support)
tracewell_test(json_arranging SOURCES arranging.c viewer.c LIBRARIES test_support)
tracewell_test(json_numbers SOURCES numbers.c LIBRARIES test_support)
