# Installs the libraries, headers, command, licences, CMake package and pkg-config files. Each finds
# the others by a relative path, so the prefix can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenweft)
set(licence_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenweft)
# wgpu-native has no SONAME to tell its versions apart, so it stays clear of the system's copy.
set(wgpu_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/tenweft/wgpu-native)
set(wgpu_link_dir ${CMAKE_INSTALL_LIBDIR}/tenweft)
set(wgpu_library_dir ${wgpu_link_dir})
if(WIN32) # Windows looks for a DLL beside the program.
    set(wgpu_library_dir ${CMAKE_INSTALL_BINDIR})
endif()

# The way from one installed folder to another. Either may be given as an absolute path.
function(tenweft_path_between result from to)
    cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
    cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
    cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}" OUTPUT_VARIABLE path)
    set(${result} "${path}" PARENT_SCOPE)
endfunction()

# ---- Files ----

install(TARGETS tenweft_shared tenweft_static EXPORT tenweft
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tenweft TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp)
install(FILES LICENSE DESTINATION ${licence_dir})

if(TARGET tenweft_cli)
    install(TARGETS tenweft_cli)
endif()
if(TARGET tenweft_cli AND TENWEFT_WEBGPU)
    tenweft_path_between(path ${CMAKE_INSTALL_BINDIR} ${wgpu_library_dir})
    set_property(TARGET tenweft_cli APPEND PROPERTY
        INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${path})
    # CMake pads an rpath that it will rewrite with empty entries, which mean the working folder.
    # The built command needs no rpath of its own, as wgpu-native lies beside it.
    if(NOT CMAKE_CONFIGURATION_TYPES)
        set_property(TARGET tenweft_cli PROPERTY BUILD_WITH_INSTALL_RPATH ON)
    endif()
endif()

set(has_wgpu FALSE)
if(TENWEFT_WEBGPU)
    set(has_wgpu TRUE)
    set(wgpu_soname @rpath/${wgpu_name})
    target_link_directories(tenweft_static INTERFACE $<INSTALL_INTERFACE:${wgpu_link_dir}>)
    install(FILES ${wgpu_copy} ${runtime_copy} DESTINATION ${wgpu_library_dir})
    install(FILES ${wgpu_header} ${webgpu_header} DESTINATION ${wgpu_include_dir})
    install(DIRECTORY licenses/ DESTINATION ${licence_dir})
    if(WIN32)
        get_target_property(wgpu_implib tenweft_wgpu IMPORTED_IMPLIB)
        install(FILES ${wgpu_implib} DESTINATION ${wgpu_link_dir})
        cmake_path(GET wgpu_implib FILENAME wgpu_implib_name)
    endif()
endif()

# ---- The CMake package ----

configure_package_config_file(cmake/tenweft-config.cmake.in package/tenweft-config.cmake
    INSTALL_DESTINATION ${package_dir} PATH_VARS wgpu_include_dir wgpu_library_dir wgpu_link_dir
    NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/tenweft-config-version.cmake
    COMPATIBILITY SameMajorVersion)
install(EXPORT tenweft NAMESPACE tenweft:: FILE tenweft-targets.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/package/tenweft-config.cmake
    ${PROJECT_BINARY_DIR}/package/tenweft-config-version.cmake DESTINATION ${package_dir})

# ---- pkg-config ----

function(tenweft_install_pc name description cflags libs private_libs)
    set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
    tenweft_path_between(to_headers ${folder} ${CMAKE_INSTALL_INCLUDEDIR})
    configure_file(cmake/tenweft.pc.in package/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${folder})
endfunction()

set(wgpu_rpath "")
if(TENWEFT_WEBGPU)
    if(NOT WIN32)
        set(wgpu_rpath [[-Wl,-rpath,${libdir}/tenweft]])
    endif()
    tenweft_install_pc(tenweft-wgpu "The wgpu-native ${wgpu_version} that tenweft uses"
        [[-I${includedir}/tenweft/wgpu-native]] "-L\${libdir}/tenweft -lwgpu_native ${wgpu_rpath}" "")
endif()
set(system_libraries ${CMAKE_DL_LIBS} ${math_library})
list(TRANSFORM system_libraries PREPEND -l)
string(JOIN " " private_libs ${wgpu_rpath} ${thread_library} ${system_libraries})
tenweft_install_pc(tenweft "${PROJECT_DESCRIPTION}"
    [[-I${includedir}]] [[-L${libdir} -ltenweft]] "${private_libs}")

# Even after `pkg-config --static`, a linker takes the shared library where it finds both.
get_target_property(archive tenweft_static OUTPUT_NAME)
set(archive ${CMAKE_STATIC_LIBRARY_PREFIX}${archive}${CMAKE_STATIC_LIBRARY_SUFFIX})
tenweft_install_pc(tenweft-static "${PROJECT_DESCRIPTION}, as a static library"
    [[-I${includedir}]] "\${libdir}/${archive} ${private_libs}" "")
