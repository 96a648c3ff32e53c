add_library(cluster_support STATIC)
tracewell_sources(cluster_support bucket.c device.c)
target_link_libraries(cluster_support PUBLIC test_support)

# These need minio on PATH: see install-minio.sh.
foreach(name nodes failover upkeep)
  tracewell_test(cluster_${name} SOURCES ${name}.c LIBRARIES cluster_support)
  add_dependencies(test_cluster_${name} tracewelld tracewell)
  set_tests_properties(cluster_${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

tracewell_test(cluster_order SOURCES order.c LIBRARIES storage test_support)
tracewell_test(cluster_s3 SOURCES s3.c LIBRARIES storage test_support)

add_executable(with-bucket)
tracewell_sources(with-bucket with_bucket.c)
target_link_libraries(with-bucket PRIVATE cluster_support)
set_target_properties(with-bucket PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
