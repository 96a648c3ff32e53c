tracewell_test(storage_simulation SOURCES simulation.c model.c fake_disk.c
               LIBRARIES test_support storage)
