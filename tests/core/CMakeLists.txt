# The C++ tests, for `make sanitize` and `make fuzz`.
link_libraries(core)
add_executable(device_test device_test.cc)
add_executable(machines_test machines_test.cc)
add_executable(preallocated_test preallocated_test.cc)
add_executable(fuzz_seeded fuzz_seeded.cc fuzz_target.cc)

if(LIBFUZZER)
  add_executable(fuzz fuzz_coverage.cc fuzz_target.cc)
  target_compile_options(core PRIVATE -fsanitize-coverage=trace-pc,trace-cmp)
  set_source_files_properties(fuzz_coverage.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  target_link_options(fuzz PRIVATE -Wl,--wrap=__sanitizer_cov_trace_pc)
  target_link_libraries(fuzz ${LIBFUZZER})
endif()
