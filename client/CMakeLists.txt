pkg_check_modules(UPLOADER_LIBS REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(COMMAND_LIBS REQUIRED IMPORTED_TARGET libcurl jansson)

# All that a device needs to send traces. It prints nothing, and needs neither curl nor jansson.
file(GLOB sources CONFIGURE_DEPENDS upload/*.c spool/*.c spool/*.proto)
add_library(uploader STATIC)
tracewell_sources(uploader ${sources})
target_link_libraries(uploader PUBLIC protocol PkgConfig::UPLOADER_LIBS)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS command/*.c)
add_executable(tracewell)
tracewell_sources(tracewell ${sources})
target_link_libraries(tracewell PRIVATE uploader PkgConfig::COMMAND_LIBS)

add_subdirectory(library)
add_subdirectory(examples)
