add_library(security_support STATIC)
tracewell_sources(security_support keys.c)
target_link_libraries(security_support PUBLIC test_support)

add_executable(exiting)
tracewell_sources(exiting exiting.c)
target_link_libraries(exiting PRIVATE tracewell_static)

foreach(name access operations quotas settings tls)
  tracewell_test(security_${name} SOURCES ${name}.c LIBRARIES security_support)
endforeach()
tracewell_test(security_token_files LIBRARIES storage test_support
               SOURCES token_files.c ${PROJECT_SOURCE_DIR}/server/auth/tokens.c)
target_compile_definitions(test_security_settings PRIVATE
                           MANUAL="${PROJECT_SOURCE_DIR}/docs/server.md")
target_compile_definitions(test_security_tls PRIVATE EXAMPLE="$<TARGET_FILE:exiting>"
                           CERTIFY="${CMAKE_CURRENT_SOURCE_DIR}/certify.sh")

add_test(NAME security_deployed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/deployed.sh
         ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} $<TARGET_FILE:frames>)
set_tests_properties(security_deployed PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
