# Each llm/tools/NAME.c is a program for tests and benchmarks, llm/llm_NAME.

file(GLOB llm_tools CONFIGURE_DEPENDS llm/tools/*.c)
foreach(source ${llm_tools})
    cmake_path(GET source STEM name)
    tenweft_add_program(llm_${name} llm/llm_${name} ${source})
    target_link_libraries(llm_${name} PRIVATE tenweft_cli_parts)
endforeach()
