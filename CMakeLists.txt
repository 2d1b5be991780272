cmake_minimum_required(VERSION 3.21)

file(STRINGS include/tenweft/core.h version_line REGEX "^#define TNW_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tenweft VERSION ${version} LANGUAGES C DESCRIPTION "Tensor programs on any GPU")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/tenweft/core.h)

set(TENWEFT_WGPU_DIR "" CACHE PATH "Your own wgpu-native: the folder with its library and headers")
set(TENWEFT_RUNTIME_LIBRARY "" CACHE FILEPATH "The library of runtime/, if it is built already")
option(TENWEFT_WEBGPU "Build the GPU back end, which needs wgpu-native" ON)
option(TENWEFT_RUST "Build runtime/ where cargo is present, for matrix units" ${PROJECT_IS_TOP_LEVEL})
option(TENWEFT_BUILD_PROGRAMS "Build the command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TENWEFT_BUILD_TESTS "Build the C tests" ${PROJECT_IS_TOP_LEVEL})
option(TENWEFT_BUILD_PYTHON "Build the Python package (needs CMake 3.26)" OFF)
option(TENWEFT_INSTALL "Install the C library and the command" ${PROJECT_IS_TOP_LEVEL})
option(TENWEFT_WERROR "Treat warnings as errors" OFF)
set(TENWEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

string(COMPARE EQUAL "${CMAKE_SYSTEM_PROCESSOR}" wasm32 for_wasm)

include(cmake/compiler.cmake)
include(cmake/cpu.cmake)
if(TENWEFT_WEBGPU AND NOT for_wasm)
    include(cmake/wgpu.cmake)
    include(cmake/runtime.cmake)
endif()

# ---- The library ----

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS src/*.wgsl)
# Rewritten only when the list changes, so that removing a shader also embeds anew.
file(CONFIGURE OUTPUT shaders.txt CONTENT "${shaders}")
add_custom_command(
    OUTPUT embedded_wgsl.c
    COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}/src -DOUTPUT=embedded_wgsl.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_wgsl.cmake
    DEPENDS ${shaders} ${PROJECT_BINARY_DIR}/shaders.txt cmake/embed_wgsl.cmake
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c llm/*.c onnx/*.c tasks/*.c)
list(FILTER sources EXCLUDE REGEX "/(llm|onnx)/tools/[^/]*$")
list(REMOVE_ITEM sources ${simd_sources})
if(NOT for_wasm)
    list(FILTER sources EXCLUDE REGEX "/src/gpu/driver/web/")
endif()
if(NOT TARGET tenweft_wgpu)
    list(FILTER sources EXCLUDE REGEX "/src/gpu/driver/(native|wgpu)/")
endif()
add_library(tenweft_objects OBJECT ${sources} ${PROJECT_BINARY_DIR}/embedded_wgsl.c)
target_include_directories(tenweft_objects PRIVATE . src include)
target_compile_definitions(tenweft_objects PRIVATE TNW_BUILDING_SHARED)
set_target_properties(tenweft_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ${relocatable} C_VISIBILITY_PRESET hidden)

if(for_wasm)
    include(cmake/wasm_module.cmake)
    include(cmake/js.cmake)
    return()
endif()

foreach(kind static shared)
    string(TOUPPER ${kind} type)
    add_library(tenweft_${kind} ${type} $<TARGET_OBJECTS:tenweft_objects> ${simd_objects})
    add_library(tenweft::${kind} ALIAS tenweft_${kind})
    set_target_properties(tenweft_${kind} PROPERTIES EXPORT_NAME ${kind} OUTPUT_NAME tenweft)
    target_include_directories(tenweft_${kind} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(tenweft_${kind} PRIVATE
        ${CMAKE_DL_LIBS} ${thread_library} ${math_library})
endforeach()
add_library(tenweft::tenweft ALIAS tenweft_shared)
# The binary interface may change with any release, so each has its own soname.
set_target_properties(tenweft_shared PROPERTIES VERSION ${PROJECT_VERSION})
if(WIN32) # There the DLL's import library and debug file have the plain name.
    set_target_properties(tenweft_static PROPERTIES OUTPUT_NAME tenweft_static)
endif()

# A runtime is not linked, but loaded when a GPU is wanted. The shared library finds it beside
# itself. A static program finds it by its rpath, to which CMake adds each link directory.
if(TENWEFT_WEBGPU)
    target_include_directories(tenweft_objects SYSTEM PRIVATE ${wgpu_includes})
    target_compile_definitions(tenweft_objects PRIVATE TWI_WGPU_VERSION=${wgpu_version_code})
    target_link_directories(tenweft_static INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
endif()
if(TARGET tenweft_runtime)
    add_dependencies(tenweft_static tenweft_runtime)
    add_dependencies(tenweft_shared tenweft_runtime)
endif()

# ---- Its users ----

function(tenweft_add_program target output)
    add_executable(${target} ${ARGN})
    target_link_libraries(${target} PRIVATE tenweft_static ${math_library})
    cmake_path(GET output FILENAME name)
    cmake_path(GET output PARENT_PATH folder)
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    if(WIN32) # With clang-cl, tenweft.exe would write its own tenweft.lib and .pdb over the DLL's.
        set_target_properties(${target} PROPERTIES
            ARCHIVE_OUTPUT_NAME ${name}_program PDB_NAME ${name}_program)
        # As much stack as on other systems.
        target_link_options(${target} PRIVATE
            $<IF:$<BOOL:${MINGW}>,LINKER:--stack=8388608,LINKER:/STACK:8388608>)
    endif()
endfunction()

if(TENWEFT_BUILD_PROGRAMS OR TENWEFT_BUILD_TESTS)
    # The parts of the command that the model tools and the fuzzers use too.
    file(GLOB cli_parts CONFIGURE_DEPENDS cli/*.c cli/expr/*.c)
    list(FILTER cli_parts EXCLUDE REGEX "/(main|web)\\.c$")
    add_library(tenweft_cli_parts STATIC EXCLUDE_FROM_ALL ${cli_parts})
    target_include_directories(tenweft_cli_parts PUBLIC . src)
    target_link_libraries(tenweft_cli_parts PUBLIC tenweft_static ${math_library})
endif()

if(TENWEFT_BUILD_PROGRAMS)
    file(GLOB cli_sources CONFIGURE_DEPENDS cli/main.c cli/commands/*.c cli/bench/*.c cli/llm/*.c)
    tenweft_add_program(tenweft_cli tenweft ${cli_sources})
    target_link_libraries(tenweft_cli PRIVATE tenweft_cli_parts)
    target_link_options(tenweft_cli PRIVATE $<$<BOOL:${MINGW}>:-municode>) # It starts at wmain.

    file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
    foreach(source ${examples})
        cmake_path(GET source STEM name)
        if(NOT name MATCHES "_webgpu$")
            tenweft_add_program(example_${name} examples/${name} ${source})
        elseif(TENWEFT_WEBGPU)
            tenweft_add_program(example_${name} examples/${name} ${source})
            target_link_libraries(example_${name} PRIVATE tenweft_wgpu)
        endif()
    endforeach()
endif()

if(TENWEFT_INSTALL)
    include(cmake/install.cmake)
endif()

if(TENWEFT_BUILD_PYTHON)
    include(cmake/python.cmake)
endif()

if(TENWEFT_BUILD_TESTS)
    tenweft_add_program(onnx_ops onnx/onnx_ops onnx/tools/ops.c)
    target_include_directories(onnx_ops PRIVATE . src)
    include(cmake/llm.cmake)
    enable_testing()
    include(cmake/tests.cmake)
endif()
