# Each tests/fuzz/fuzz_NAME.c is a program. In the build of `make fuzz`, libFuzzer drives it; in any
# other with AddressSanitizer, it is a short test on seeded mutations.

set(fuzz_folder ${PROJECT_BINARY_DIR}/fuzz)
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)

# An archive, so that each program takes only what it uses.
add_library(fuzz_support STATIC tests/fuzz/files.c tests/fuzz/tensors.c)
target_link_libraries(fuzz_support PUBLIC tenweft_cli_parts)

find_program(TENWEFT_SEED_PYTHON NAMES python3 python REQUIRED)
add_custom_target(fuzz_seeds ALL
    ${TENWEFT_SEED_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/fuzz/seeds.py ${fuzz_folder}/seeds VERBATIM)

foreach(source ${fuzz_targets})
    cmake_path(GET source STEM program)
    string(REGEX REPLACE "^fuzz_" "" name ${program})
    tenweft_add_program(${program} fuzz/${program} ${source})
    target_link_libraries(${program} PRIVATE fuzz_support)
    add_dependencies(${program} fuzz_seeds)
    if(TENWEFT_SANITIZE MATCHES "fuzzer")
        target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(${program} PRIVATE tests/fuzz/mutate.c)
        file(MAKE_DIRECTORY ${fuzz_folder}/${name})
        add_test(NAME ${program} COMMAND ${program} ../seeds/${name} 10000
            WORKING_DIRECTORY ${fuzz_folder}/${name})
    endif()
endforeach()

# Instrumenting the wider instruction sets takes minutes, so libFuzzer runs on the baseline alone.
if(TENWEFT_SANITIZE MATCHES "fuzzer")
    foreach(isa ${instruction_sets})
        if(NOT isa STREQUAL "baseline")
            target_compile_options(tenweft_simd_${isa} PRIVATE -fno-sanitize=all -O0 -g0)
        endif()
    endforeach()
endif()
