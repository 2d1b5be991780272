# The Python package: in place under python/ in the build folder, or installed into a wheel.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -I ${PROJECT_SOURCE_DIR}/python/tenweft/_gil.py
    RESULT_VARIABLE refused ERROR_VARIABLE reason)
if(refused)
    message(FATAL_ERROR "${reason}")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)

set(package_dir ${PROJECT_BINARY_DIR}/python/tenweft)
set(generated_source ${PROJECT_BINARY_DIR}/python_ops.c)
include(${CMAKE_CURRENT_LIST_DIR}/api.cmake)
tenweft_generate(OUTPUT ${generated_source}
    ARGUMENTS python ${package_dir}/_generated ${generated_source})

file(GLOB_RECURSE extension_sources CONFIGURE_DEPENDS python/ext/*.c)
Python_add_library(tenweft_python MODULE USE_SABI 3.10 WITH_SOABI
    ${extension_sources} ${generated_source})
target_include_directories(tenweft_python PRIVATE python/ext)
target_link_libraries(tenweft_python PRIVATE tenweft_static ${math_library})
set_target_properties(tenweft_python PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY $<1:${package_dir}> C_VISIBILITY_PRESET hidden)
if(NOT MSVC) # Python's slot tables hold functions as void *, which ISO C does not allow.
    target_compile_options(tenweft_python PRIVATE -Wno-pedantic)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux") # Another copy of tenweft in the process must not interpose.
    target_link_options(tenweft_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

# Links, so that an edit shows at once. Those of removed files go first.
function(tenweft_link_package)
    set(source_dir ${PROJECT_SOURCE_DIR}/python/tenweft)
    set(patterns *.py *.pyi py.typed)
    list(TRANSFORM patterns PREPEND ${package_dir}/ OUTPUT_VARIABLE old_patterns)
    list(TRANSFORM patterns PREPEND ${source_dir}/)
    file(GLOB_RECURSE old ${old_patterns})
    list(FILTER old EXCLUDE REGEX "/tenweft/_generated/")
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source_dir} ${patterns})
    if(old)
        file(REMOVE ${old})
    endif()
    foreach(name ${files})
        cmake_path(GET name PARENT_PATH folder)
        file(MAKE_DIRECTORY ${package_dir}/${folder})
        file(CREATE_LINK ${source_dir}/${name} ${package_dir}/${name} SYMBOLIC COPY_ON_ERROR)
    endforeach()
endfunction()

if(SKBUILD) # The extension and the command find the runtimes beside them.
    set_target_properties(tenweft_python tenweft_cli PROPERTIES
        INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
    install(DIRECTORY ${package_dir}/_generated DESTINATION tenweft)
    install(TARGETS tenweft_python tenweft_cli DESTINATION tenweft)
    install(FILES ${wgpu_copy} ${runtime_copy} DESTINATION tenweft)
else()
    tenweft_link_package()
    if(WIN32 AND TENWEFT_WEBGPU)
        configure_file(${wgpu_copy} ${package_dir}/${wgpu_name} COPYONLY)
    endif()
endif()
