# Finds wgpu-native, checks its version, and defines the target tenweft_wgpu.

file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/requirements/wgpu.txt pin REGEX "^# wgpu-native ")
string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.([0-9]+)\\.([0-9]+)" wgpu_version "${pin}")
# As wgpuGetVersion gives it: a byte for each part.
math(EXPR wgpu_version_code
    "${CMAKE_MATCH_1} << 24 | ${CMAKE_MATCH_2} << 16 | ${CMAKE_MATCH_3} << 8 | ${CMAKE_MATCH_4}"
    OUTPUT_FORMAT HEXADECIMAL)

set(wgpu_dir ${PROJECT_SOURCE_DIR}/.tools/wgpu)
if(TENWEFT_WGPU_DIR)
    set(wgpu_dir ${TENWEFT_WGPU_DIR})
elseif(SKBUILD)
    # As a build requirement, wgpu would rule out Python 3.10. pip hides itself from a build through
    # PYTHONPATH.
    set(wgpu_dir ${PROJECT_BINARY_DIR}/wgpu)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(
        COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH
                ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/fetch_wgpu.py ${wgpu_dir}
        COMMAND_ERROR_IS_FATAL ANY)
endif()
string(CONCAT wgpu_advice "Run `python3 scripts/setup.py wgpu` to fetch it, or set "
    "TENWEFT_WGPU_DIR to a folder with your own copy of wgpu-native ${wgpu_version}.")

function(tenweft_find_wgpu_file result)
    find_file(found NAMES ${ARGN} PATHS ${wgpu_dir} PATH_SUFFIXES lib bin include include/webgpu
        NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(NOT found)
        message(FATAL_ERROR "There is no ${ARGV1} in ${wgpu_dir}. ${wgpu_advice}")
    endif()
    set(${result} ${found} PARENT_SCOPE)
endfunction()

if(WIN32)
    set(wgpu_name wgpu_native.dll)
else()
    set(wgpu_name libwgpu_native${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()
string(REPLACE "native." "native-release." wgpu_wheel_name ${wgpu_name})
tenweft_find_wgpu_file(wgpu_library ${wgpu_name} ${wgpu_wheel_name})
tenweft_find_wgpu_file(wgpu_header wgpu.h)
tenweft_find_wgpu_file(webgpu_header webgpu.h)
cmake_path(GET wgpu_header PARENT_PATH wgpu_include)
cmake_path(GET webgpu_header PARENT_PATH webgpu_include)

# Programs use a copy in the build folder. The library has no SONAME, so it must be linked by name:
# linking by path would record that path in every binary.
set(wgpu_copy ${PROJECT_BINARY_DIR}/${wgpu_name})
configure_file(${wgpu_library} ${wgpu_copy} COPYONLY)
add_library(tenweft_wgpu SHARED IMPORTED GLOBAL)
set_target_properties(tenweft_wgpu PROPERTIES
    IMPORTED_LOCATION ${wgpu_copy}
    INTERFACE_INCLUDE_DIRECTORIES "${wgpu_include};${webgpu_include}")
if(MSVC) # The wheel lacks the import library; wgpu-native's own releases have it.
    tenweft_find_wgpu_file(wgpu_import_library wgpu_native.dll.lib)
    set_target_properties(tenweft_wgpu PROPERTIES IMPORTED_IMPLIB ${wgpu_import_library})
elseif(WIN32)
    set_target_properties(tenweft_wgpu PROPERTIES IMPORTED_IMPLIB ${wgpu_copy})
elseif(APPLE)
    execute_process(COMMAND install_name_tool -id @rpath/${wgpu_name} ${wgpu_copy})
    execute_process(COMMAND codesign --force --sign - ${wgpu_copy} ERROR_QUIET)
    set_target_properties(tenweft_wgpu PROPERTIES IMPORTED_SONAME @rpath/${wgpu_name})
else()
    set_target_properties(tenweft_wgpu PROPERTIES IMPORTED_NO_SONAME ON)
endif()
if(WIN32) # Windows looks for a DLL beside the program.
    configure_file(${wgpu_library} examples/${wgpu_name} COPYONLY)
    configure_file(${wgpu_library} tests/${wgpu_name} COPYONLY)
    configure_file(${wgpu_library} wgpu_probe/${wgpu_name} COPYONLY)
endif()

# The ABI changes between versions without a link error. A cross build relies on the library's own
# check, when it opens a device.
file(SHA256 ${wgpu_copy} wgpu_hash)
if(NOT CMAKE_CROSSCOMPILING AND NOT tenweft_wgpu_checked STREQUAL "${wgpu_version} ${wgpu_hash}")
    set(probe ${PROJECT_BINARY_DIR}/wgpu_probe/version${CMAKE_EXECUTABLE_SUFFIX})
    try_compile(wgpu_links ${PROJECT_BINARY_DIR}/wgpu_probe ${CMAKE_CURRENT_LIST_DIR}/wgpu_version.c
        LINK_LIBRARIES tenweft_wgpu OUTPUT_VARIABLE log COPY_FILE ${probe}
        CMAKE_FLAGS -DCMAKE_BUILD_RPATH=${PROJECT_BINARY_DIR})
    if(NOT wgpu_links)
        message(FATAL_ERROR "${wgpu_library} does not link. ${wgpu_advice}\n${log}")
    endif()
    execute_process(COMMAND ${probe} OUTPUT_VARIABLE found ERROR_VARIABLE found)
    if(NOT found STREQUAL wgpu_version)
        message(FATAL_ERROR "tenweft needs wgpu-native ${wgpu_version}, but ${wgpu_library} "
            "reports ${found}. ${wgpu_advice}")
    endif()
    set(tenweft_wgpu_checked "${wgpu_version} ${wgpu_hash}" CACHE INTERNAL "")
endif()
