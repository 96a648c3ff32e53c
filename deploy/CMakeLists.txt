# What is installed, in four components, each of which CPack makes a Debian package. The library's
# two are filled in client/library/.
set(data ${CMAKE_INSTALL_DATADIR})

function(install_program program component)
  install(TARGETS ${program} COMPONENT ${component})
  install(FILES completions/tracewell.bash RENAME ${program}
          DESTINATION ${data}/bash-completion/completions COMPONENT ${component})
  if(CMAKE_CROSSCOMPILING) # then it cannot be asked for its help
    return()
  endif()
  add_custom_command(OUTPUT ${program}.1 DEPENDS ${program} manual.sh
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:${program}> ${program}.1)
  add_custom_target(${program}_manual ALL DEPENDS ${program}.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          COMPONENT ${component})
endfunction()

install_program(tracewell client)
install(FILES completions/tracewell.zsh RENAME _tracewell DESTINATION ${data}/zsh/vendor-completions
        COMPONENT client)
install(FILES systemd/tracewell-watch@.service DESTINATION lib/systemd/system COMPONENT client)
install(FILES watch.conf DESTINATION ${data}/tracewell COMPONENT client)
install(DIRECTORY ../docs/ DESTINATION ${data}/doc/tracewell COMPONENT client)

if(TARGET tracewelld)
  install_program(tracewelld server)
  install(FILES systemd/tracewelld.service DESTINATION lib/systemd/system COMPONENT server)
  install(FILES systemd/sysusers.conf RENAME tracewell.conf DESTINATION lib/sysusers.d
          COMPONENT server)
  install(FILES tracewelld.conf alerts.yml nginx.conf DESTINATION ${data}/tracewell COMPONENT server)
endif()

function(describe_package component name description)
  string(TOUPPER ${component} key)
  file(GLOB scripts debian/${component}/*)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION ${description} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${scripts} PARENT_SCOPE)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
  install(FILES ../LICENSE RENAME copyright DESTINATION ${data}/doc/${name} COMPONENT ${component})
endfunction()

set(library libtracewell${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
describe_package(client tracewell "The command, which sends traces to a server and gets them back.")
if(TARGET tracewell_shared)
  describe_package(library ${library} "The library, which traces C and C++ programs.")
  describe_package(development libtracewell-dev "The library's header and static archive.")
endif()
if(TARGET tracewelld)
  describe_package(server tracewell-server "The server, with its systemd unit.")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Tracewell project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Collects Perfetto traces from a fleet")
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "procps, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_SERVER_PACKAGE_RECOMMENDS "ca-certificates, tracewell")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "${library} (= ${PROJECT_VERSION})")
include(CPack)
