# Language models: a user of the public API and src/base, linked into the command. For WebAssembly it
# is only compiled, with the names of calls that block or use a stream made errors.

file(GLOB_RECURSE llm_sources CONFIGURE_DEPENDS llm/*.c)
list(FILTER llm_sources EXCLUDE REGEX "/llm/tools/[^/]*$")
if(for_wasm)
    add_library(tenweft_llm OBJECT ${llm_sources})
    target_include_directories(tenweft_llm PRIVATE . src include)
    file(CONFIGURE OUTPUT llm_forbidden.h CONTENT [[
#include <stdio.h>
#include <tenweft/tenweft.h>
#pragma GCC poison FILE fopen fprintf fputs puts putchar perror
#pragma GCC poison tnw_open tnw_file_open tnw_load tnw_read tnw_item tnw_to_device
#pragma GCC poison tnw_future_wait tnw_future_poll tnw_synchronize
#define printf(...) _Pragma("GCC error \"printf\"")
]])
    target_compile_options(tenweft_llm PRIVATE -include ${PROJECT_BINARY_DIR}/llm_forbidden.h)
    add_dependencies(tenweft_wasm tenweft_llm)
    return()
endif()

add_library(tenweft_llm STATIC EXCLUDE_FROM_ALL ${llm_sources})
target_include_directories(tenweft_llm PUBLIC . src)
target_link_libraries(tenweft_llm PUBLIC tenweft_static ${math_library})

# Each llm/tools/NAME.c is a program for tests and benchmarks, llm/llm_NAME.
if(TENWEFT_BUILD_TESTS)
    file(GLOB llm_tools CONFIGURE_DEPENDS llm/tools/*.c)
    foreach(source ${llm_tools})
        cmake_path(GET source STEM name)
        tenweft_add_program(llm_${name} llm/llm_${name} ${source})
        target_link_libraries(llm_${name} PRIVATE tenweft_cli_parts)
    endforeach()
endif()
