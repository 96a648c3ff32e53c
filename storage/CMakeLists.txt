pkg_check_modules(STORAGE_LIBS REQUIRED IMPORTED_TARGET sqlite3 libcurl expat)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.proto)
add_library(storage STATIC)
tracewell_sources(storage ${sources})
target_link_libraries(storage PUBLIC protocol PRIVATE PkgConfig::STORAGE_LIBS)
