# The library of runtime/, which tenweft loads from beside its own code. It is TENWEFT_RUNTIME_LIBRARY,
# or else cargo builds it. Sets runtime_copy to its place in the build folder, if there is one.

if(WIN32)
    set(runtime_name tenweft_runtime.dll)
    set(runtime_folders . examples tests python/tenweft) # Windows looks beside the program.
else()
    set(runtime_name libtenweft_runtime${CMAKE_SHARED_LIBRARY_SUFFIX})
    set(runtime_folders .)
endif()
set(crate ${PROJECT_SOURCE_DIR}/runtime)

# Empty if there is none that is new enough.
function(tenweft_find_cargo result)
    file(STRINGS ${crate}/Cargo.toml least REGEX "^rust-version")
    string(REGEX MATCH "[0-9.]+" least "${least}")
    find_program(tenweft_cargo cargo NO_CACHE)
    execute_process(COMMAND ${tenweft_cargo} --version OUTPUT_VARIABLE found ERROR_QUIET)
    string(REGEX MATCH "[0-9.]+" found "${found}")
    if(found VERSION_GREATER_EQUAL least)
        set(${result} ${tenweft_cargo} PARENT_SCOPE)
    else()
        message(STATUS "No cargo ${least} or later: wgpu-native will run, without matrix units")
    endif()
endfunction()

set(cargo "")
set(runtime_copy "")
set(runtime_library ${TENWEFT_RUNTIME_LIBRARY})
if(NOT runtime_library AND TENWEFT_RUST AND NOT CMAKE_CROSSCOMPILING)
    tenweft_find_cargo(cargo)
endif()

set(build_runtime "")
if(cargo)
    set(cargo_folder "$ENV{CARGO_TARGET_DIR}")
    if(NOT cargo_folder)
        set(cargo_folder cargo)
    endif()
    cmake_path(ABSOLUTE_PATH cargo_folder BASE_DIRECTORY ${PROJECT_BINARY_DIR})
    set(runtime_library ${cargo_folder}/release/${runtime_name})
    set(build_runtime COMMAND ${cargo} build --release --locked
        --manifest-path ${crate}/Cargo.toml --target-dir ${cargo_folder})
    file(GLOB runtime_inputs CONFIGURE_DEPENDS ${crate}/Cargo.* ${crate}/src/*.rs)
else()
    set(runtime_inputs ${runtime_library})
endif()

list(TRANSFORM runtime_folders PREPEND ${PROJECT_BINARY_DIR}/)
list(TRANSFORM runtime_folders APPEND /${runtime_name} OUTPUT_VARIABLE runtime_copies)
if(NOT runtime_library)
    file(REMOVE ${runtime_copies}) # Those of an earlier configuration would still be loaded.
    return()
endif()

set(runtime_copy ${PROJECT_BINARY_DIR}/${runtime_name})
foreach(copy ${runtime_copies})
    list(APPEND build_runtime COMMAND ${CMAKE_COMMAND} -E copy ${runtime_library} ${copy})
endforeach()
add_custom_command(OUTPUT ${runtime_copy} ${build_runtime} DEPENDS ${runtime_inputs} VERBATIM)
add_custom_target(tenweft_runtime DEPENDS ${runtime_copy})
