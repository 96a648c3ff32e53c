pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.proto)
add_library(storage STATIC)
tracewell_sources(storage ${sources})
target_link_libraries(storage PUBLIC protocol PRIVATE PkgConfig::SQLITE)
