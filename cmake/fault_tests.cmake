# The programs in tests/faults. Each runs once on each back end, as presets and instruction sets
# change nothing that they look at. They need GNU-style --wrap, fork and glibc's malloc.h.

add_library(test_workloads OBJECT tests/faults/workloads.c tests/faults/workload_model.c
    tests/faults/workload_onnx.c)
target_include_directories(test_workloads PUBLIC tests/c)
target_link_libraries(test_workloads PUBLIC tenweft_llm)

# Makes the linker send the calls of each function that the sources WRAP to that wrapper.
function(tenweft_wrap target scope)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    foreach(source ${ARGN})
        file(READ ${source} text)
        string(REGEX MATCHALL "\nWRAP\\([^,]+, [A-Za-z_0-9]+" wrappers "${text}")
        list(TRANSFORM wrappers REPLACE ".*, " "LINKER:--wrap=")
        target_link_options(${target} ${scope} ${wrappers})
    endforeach()
endfunction()

set(injectors tests/faults/inject_host.c)
if(TENWEFT_WEBGPU)
    list(APPEND injectors tests/faults/inject_driver.c)
endif()
add_library(test_injectors OBJECT ${injectors})
target_include_directories(test_injectors PUBLIC src)
target_link_libraries(test_injectors PUBLIC tenweft_static)
tenweft_wrap(test_injectors INTERFACE ${injectors})

function(tenweft_add_fault_test name)
    tenweft_add_test_program(${name} tests/faults/${name}.c)
    target_include_directories(${name} PRIVATE tests/c)
    target_compile_definitions(${name} PRIVATE TEST_WEBGPU=$<BOOL:${TENWEFT_WEBGPU}>)
    target_link_libraries(${name} PRIVATE ${ARGN})
    if(TENWEFT_WEBGPU)
        tenweft_add_run(${name} gpu LP_NUM_THREADS=0) # For tiny kernels lavapipe is quicker so.
    endif()
    tenweft_add_run(${name} cpu TENWEFT_DEVICE=cpu TENWEFT_THREADS=3)
endfunction()

tenweft_add_fault_test(test_faults test_injectors test_workloads)
if(NOT TENWEFT_SANITIZE) # It counts exactly by itself, and a sanitizer would only slow it.
    tenweft_add_fault_test(test_long_runs test_injectors)
endif()
tenweft_add_fault_test(test_threads test_workloads ${thread_library})
tenweft_add_fault_test(test_saving)
tenweft_wrap(test_saving PRIVATE tests/faults/test_saving.c)
tenweft_add_fault_test(test_interrupts ${thread_library})
tenweft_wrap(test_interrupts PRIVATE tests/faults/test_interrupts.c)
# The sanitizers do not survive a fork among threads: ThreadSanitizer allows the child no new one, and
# AddressSanitizer's allocator can stay locked there.
if(NOT TENWEFT_SANITIZE)
    tenweft_add_fault_test(test_fork ${thread_library})
endif()
if(TENWEFT_WEBGPU AND NOT TENWEFT_SANITIZE)
    tenweft_add_test_program(test_compiles tests/faults/test_compiles.c)
    target_include_directories(test_compiles PRIVATE tests/c)
    tenweft_add_run(test_compiles gpu)
endif()
