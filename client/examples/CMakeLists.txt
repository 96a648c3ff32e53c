# The example in C++ is built with the tests, so that the rest needs no C++ compiler.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
foreach(name workers frames)
  add_executable(${name})
  tracewell_sources(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE tracewell_static)
endforeach()
