pkg_check_modules(SERVER_LIBS REQUIRED IMPORTED_TARGET libuv jansson libsystemd)

# Debian 12 has no llhttp library, but its node-llhttp package holds the C sources.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp)
if(LLHTTP_FOUND)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE PkgConfig::LLHTTP)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp)
  if(NOT LLHTTP_SOURCES OR NOT LLHTTP_HEADERS)
    message(FATAL_ERROR "llhttp was not found: install libllhttp-dev or node-llhttp")
  endif()
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c
                            ${LLHTTP_SOURCES}/llhttp.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
endif()

file(GLOB page CONFIGURE_DEPENDS web/page/*.html web/page/*.css web/page/*.js web/page/*.svg)
add_custom_command(OUTPUT web_files.c DEPENDS web/embed.cmake ${page} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=web_files.c "-DINPUTS=${page}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tracewelld web_files.c)
tracewell_sources(tracewelld ${sources})
target_link_libraries(tracewelld PRIVATE storage llhttp PkgConfig::SERVER_LIBS)
