# The tests in a browser are not ctest's: see ./run.
tracewell_test(web_activity SOURCES activity.c LIBRARIES test_support)
