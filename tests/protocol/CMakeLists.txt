tracewell_test(protocol_base SOURCES base.c LIBRARIES test_support)
tracewell_test(protocol_input SOURCES input.c LIBRARIES test_support)
tracewell_test(protocol_timespec SOURCES timespec.c LIBRARIES test_support)
tracewell_test(protocol_wire SOURCES wire.c LIBRARIES test_support)
