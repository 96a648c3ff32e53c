foreach(name events delivery in_perfetto)
  tracewell_test(library_${name} SOURCES ${name}.c tracing.c LIBRARIES test_support tracewell_static)
endforeach()
set_tests_properties(library_in_perfetto PROPERTIES SKIP_RETURN_CODE 77)

enable_language(CXX)
add_executable(cache ${PROJECT_SOURCE_DIR}/client/examples/cache.cpp)
target_link_libraries(cache PRIVATE tracewell_shared)
set_target_properties(cache PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

add_library(library_plugin MODULE)
tracewell_sources(library_plugin plugin.c)
target_link_libraries(library_plugin PRIVATE tracewell_shared)

tracewell_test(library_safety SOURCES safety.c tracing.c LIBRARIES test_support tracewell_shared)
target_compile_definitions(test_library_safety PRIVATE PLUGIN="$<TARGET_FILE:library_plugin>"
                           EXAMPLES="${PROJECT_BINARY_DIR}/examples")
add_dependencies(test_library_safety library_plugin workers frames cache)

if(NOT TRACEWELL_SANITIZE) # a program outside would need the same flags
  add_test(NAME library_installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR})
endif()
