pkg_check_modules(SUPPORT_LIBS REQUIRED IMPORTED_TARGET jansson libcurl)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(test_support STATIC)
tracewell_sources(test_support ${sources})
target_compile_definitions(test_support PUBLIC PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(test_support PUBLIC protocol PkgConfig::SUPPORT_LIBS PkgConfig::CMOCKA)
