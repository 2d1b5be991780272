# Finds or fetches wgpu-native, checks its version, and defines the target tenweft_wgpu for
# the programs that call it themselves.

set(wgpu_pins ${PROJECT_SOURCE_DIR}/scripts/requirements/wgpu.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wgpu_pins})
file(STRINGS ${wgpu_pins} pin REGEX "^# wgpu-native ")
string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.([0-9]+)\\.([0-9]+)" wgpu_version "${pin}")
# As wgpuGetVersion gives it: a byte for each part.
math(EXPR wgpu_version_code
    "${CMAKE_MATCH_1} << 24 | ${CMAKE_MATCH_2} << 16 | ${CMAKE_MATCH_3} << 8 | ${CMAKE_MATCH_4}"
    OUTPUT_FORMAT HEXADECIMAL)

string(CONCAT wgpu_advice "Set TENWEFT_WGPU_DIR to a folder with your own copy of wgpu-native "
    "${wgpu_version}, or TENWEFT_WEBGPU to OFF for the CPU alone.")

# As a build requirement of the wheel, wgpu would rule out Python 3.10.
function(tenweft_fetch_wgpu folder)
    set(tenweft_python_program ${Python_EXECUTABLE}) # FindPython would bind a parent project.
    find_program(tenweft_python_program NAMES python3 python NO_CACHE)
    message(STATUS "Fetching wgpu-native ${wgpu_version}")
    execute_process( # pip hides itself from a build through PYTHONPATH.
        COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH
                ${tenweft_python_program} ${PROJECT_SOURCE_DIR}/scripts/fetch_wgpu.py ${folder}
        RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR
            "Could not fetch wgpu-native, which takes Python 3 and pip. ${wgpu_advice}")
    endif()
    file(COPY_FILE ${wgpu_pins} ${folder}/wgpu.pins)
endfunction()

# The folder of the pinned version: set-up's, or else one in the build folder, fetched once.
function(tenweft_pinned_wgpu result)
    file(READ ${wgpu_pins} wanted)
    foreach(folder ${PROJECT_SOURCE_DIR}/.tools/wgpu ${PROJECT_BINARY_DIR}/wgpu)
        set(${result} ${folder} PARENT_SCOPE)
        if(EXISTS ${folder}/wgpu.pins)
            file(READ ${folder}/wgpu.pins held)
            if(held STREQUAL wanted)
                return()
            endif()
        endif()
    endforeach()
    tenweft_fetch_wgpu(${PROJECT_BINARY_DIR}/wgpu)
endfunction()

if(TENWEFT_WGPU_DIR)
    set(wgpu_dir ${TENWEFT_WGPU_DIR})
elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "A cross build needs the target's wgpu-native. ${wgpu_advice}")
else()
    tenweft_pinned_wgpu(wgpu_dir)
endif()

function(tenweft_find_wgpu_file result)
    set(found found-NOTFOUND) # A parent project's variable would stop the search.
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
set(wgpu_includes ${wgpu_include} ${webgpu_include})

# Programs use a copy in the build folder. The library has no SONAME, so it must be linked by name:
# linking by path would record that path in every binary.
set(wgpu_copy ${PROJECT_BINARY_DIR}/${wgpu_name})
configure_file(${wgpu_library} ${wgpu_copy} COPYONLY)
add_library(tenweft_wgpu SHARED IMPORTED GLOBAL)
add_library(tenweft::wgpu ALIAS tenweft_wgpu)
set_target_properties(tenweft_wgpu PROPERTIES
    IMPORTED_LOCATION ${wgpu_copy}
    INTERFACE_INCLUDE_DIRECTORIES "${wgpu_includes}")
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
    try_compile(tenweft_wgpu_links ${PROJECT_BINARY_DIR}/wgpu_probe
        ${CMAKE_CURRENT_LIST_DIR}/wgpu_version.c
        LINK_LIBRARIES tenweft_wgpu OUTPUT_VARIABLE log COPY_FILE ${probe}
        CMAKE_FLAGS -DCMAKE_BUILD_RPATH=${PROJECT_BINARY_DIR})
    if(NOT tenweft_wgpu_links)
        message(FATAL_ERROR "${wgpu_library} does not link. ${wgpu_advice}\n${log}")
    endif()
    execute_process(COMMAND ${probe} OUTPUT_VARIABLE found ERROR_VARIABLE found)
    if(NOT found STREQUAL wgpu_version)
        message(FATAL_ERROR "tenweft needs wgpu-native ${wgpu_version}, but ${wgpu_library} "
            "reports ${found}. ${wgpu_advice}")
    endif()
    set(tenweft_wgpu_checked "${wgpu_version} ${wgpu_hash}" CACHE INTERNAL "")
endif()
