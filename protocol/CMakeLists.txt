pkg_check_modules(PROTOCOL_LIBS REQUIRED IMPORTED_TARGET libprotobuf-c libzstd zlib libxxhash openssl)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.proto)
add_library(protocol STATIC)
tracewell_sources(protocol ${sources})
target_link_libraries(protocol PUBLIC PkgConfig::PROTOCOL_LIBS Threads::Threads m)
