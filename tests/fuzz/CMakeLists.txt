# Each file in targets/ is a fuzz target: see fuzz.h. With TRACEWELL_FUZZ it also becomes a
# libFuzzer program, build/fuzz/NAME.
add_library(fuzz_support STATIC)
tracewell_sources(fuzz_support bench.c ../codec/samples.c ../storage/fake_disk.c
                  ${PROJECT_SOURCE_DIR}/server/describe.c
                  ${PROJECT_SOURCE_DIR}/server/api/query.c
                  ${PROJECT_SOURCE_DIR}/server/upload/client_frame.c)
target_link_libraries(fuzz_support PUBLIC test_support storage uploader)

# Built even without TRACEWELL_FUZZ, so that the compiler and the linter always see it.
add_library(fuzz_entry OBJECT)
tracewell_sources(fuzz_entry entry.c)
target_link_libraries(fuzz_entry PUBLIC fuzz_support)

add_library(fuzz_replay OBJECT)
tracewell_sources(fuzz_replay replay.c)
target_link_libraries(fuzz_replay PUBLIC fuzz_support)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(target IN LISTS targets)
  get_filename_component(name ${target} NAME_WE)
  tracewell_test(fuzz_${name} SOURCES ${target} LIBRARIES fuzz_replay)
  if(TRACEWELL_FUZZ)
    add_executable(fuzz_${name})
    tracewell_sources(fuzz_${name} ${target})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_entry -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  endif()
endforeach()
