# Language models: a private user of the public API, linked into the command. For WebAssembly it is
# only compiled, which shows that it needs nothing of a native system.

file(GLOB llm_sources CONFIGURE_DEPENDS llm/*.c)
if(for_wasm)
    add_library(tenweft_llm OBJECT ${llm_sources})
    target_include_directories(tenweft_llm PRIVATE include)
    add_dependencies(tenweft_wasm tenweft_llm)
    return()
endif()

add_library(tenweft_llm STATIC EXCLUDE_FROM_ALL ${llm_sources})
target_include_directories(tenweft_llm PUBLIC llm)
target_link_libraries(tenweft_llm PUBLIC tenweft_static ${math_library})

# Each llm/tools/NAME.c is a program for tests and benchmarks, llm/llm_NAME.
if(TENWEFT_BUILD_TESTS)
    file(GLOB llm_tools CONFIGURE_DEPENDS llm/tools/*.c)
    foreach(source ${llm_tools})
        cmake_path(GET source STEM name)
        string(REGEX REPLACE "^llm_" "" name ${name})
        tenweft_add_program(llm_${name} llm/llm_${name} ${source}
            cli/cli.c cli/escape.c cli/model_file.c)
        target_include_directories(llm_${name} PRIVATE cli)
        target_link_libraries(llm_${name} PRIVATE tenweft_llm)
    endforeach()
endif()
