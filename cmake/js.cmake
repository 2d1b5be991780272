# The generated part of the npm package's sources. The compiler gives the layouts of the structs.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
include(${CMAKE_CURRENT_LIST_DIR}/api.cmake)

set(generated_dir ${PROJECT_SOURCE_DIR}/js/src/generated)
file(GLOB_RECURSE private_sources CONFIGURE_DEPENDS src/*.[ch])
separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
tenweft_generate(OUTPUT ${generated_dir}/abi.ts
    ARGUMENTS js ${generated_dir} ${CMAKE_C_COMPILER} --target=${CMAKE_C_COMPILER_TARGET} ${flags}
    DEPENDS ${private_sources})
add_custom_target(tenweft_js DEPENDS ${generated_dir}/abi.ts)
