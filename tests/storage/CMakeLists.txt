tracewell_test(storage_simulation SOURCES simulation.c model.c fake_disk.c
               LIBRARIES test_support storage)
tracewell_test(storage_upkeep SOURCES upkeep.c data.c LIBRARIES fuzz_support)
target_compile_definitions(test_storage_upkeep PRIVATE
                           MANUAL="${PROJECT_SOURCE_DIR}/docs/reliability.md")
tracewell_test(storage_full_disk SOURCES full_disk.c data.c LIBRARIES test_support)
tracewell_test(storage_fixture SOURCES fixture.c LIBRARIES cluster_support storage)
target_compile_definitions(test_storage_fixture PRIVATE
                           FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(test_storage_fixture tracewelld)
