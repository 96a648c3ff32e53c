pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# tracewell_test(NAME SOURCES file... [LIBRARIES target...]) builds test_NAME and gives it to ctest.
# A test that uses support/ names test_support among its libraries.
function(tracewell_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name})
  tracewell_sources(test_${name} ${TEST_SOURCES})
  target_link_libraries(test_${name} PRIVATE protocol PkgConfig::CMOCKA ${TEST_LIBRARIES})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
