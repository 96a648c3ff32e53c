# libtracewell, static and shared. Both export only the names of the public header.
include(CMakePackageConfigHelpers)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(library_objects OBJECT)
tracewell_sources(library_objects ${sources})
target_link_libraries(library_objects PRIVATE uploader)
set_target_properties(library_objects uploader protocol PROPERTIES
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
foreach(target library_objects uploader protocol)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
endforeach()

add_library(tracewell_shared SHARED $<TARGET_OBJECTS:library_objects>)
target_link_libraries(tracewell_shared PRIVATE uploader ${CMAKE_DL_LIBS})
target_link_options(tracewell_shared PRIVATE
                    LINKER:--gc-sections,--as-needed,--exclude-libs,ALL,-Bsymbolic-functions)
set_target_properties(tracewell_shared PROPERTIES EXPORT_NAME tracewell VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# An archive has no hidden names, so it gets one object, in which they are already resolved.
add_custom_command(OUTPUT tracewell.o
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o tracewell.o
          $<TARGET_OBJECTS:library_objects> $<TARGET_FILE:uploader> $<TARGET_FILE:protocol>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tracewell_* tracewell.o
  DEPENDS library_objects $<TARGET_OBJECTS:library_objects> uploader protocol
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(tracewell_static STATIC tracewell.o)
set(needs ${UPLOADER_LIBS_LIBRARIES} ${PROTOCOL_LIBS_LIBRARIES} pthread m ${CMAKE_DL_LIBS})
list(REMOVE_DUPLICATES needs)
target_link_libraries(tracewell_static INTERFACE ${needs})
set_target_properties(tracewell_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)

foreach(target tracewell_shared tracewell_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tracewell
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# The package files find the rest from where they are, so an installed tree can be moved.
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tracewell)
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN needs " -l" needs)
configure_file(tracewell.pc.in tracewell.pc @ONLY)
write_basic_package_version_file(TracewellConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS tracewell_shared tracewell_static EXPORT library
        LIBRARY COMPONENT library NAMELINK_COMPONENT development ARCHIVE COMPONENT development)
install(EXPORT library FILE TracewellConfig.cmake NAMESPACE Tracewell:: DESTINATION ${package}
        COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TracewellConfigVersion.cmake DESTINATION ${package}
        COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tracewell.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)
install(FILES ../include/tracewell.h TYPE INCLUDE COMPONENT development)
