enable_language(C)

foreach(kind shared static)
    add_executable(c_${kind} main.c)
    target_link_libraries(c_${kind} PRIVATE tenweft::${kind})
endforeach()

if(TARGET tenweft::wgpu)
    add_executable(share_device share_device_webgpu.c)
    target_link_libraries(share_device PRIVATE tenweft::tenweft tenweft::wgpu)
endif()
