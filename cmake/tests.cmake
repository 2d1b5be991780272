# Each tests/c/test_NAME.c or .cpp is a program, and a CTest test for each device: test_NAME.gpu,
# test_NAME.cpu.avx2 and so on. The other .c files there are linked into every one.

file(GLOB tests CONFIGURE_DEPENDS tests/c/test_*.c tests/c/test_*.cpp)
file(GLOB support CONFIGURE_DEPENDS tests/c/*.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")

include(CheckLanguage)
if(NOT CMAKE_CROSSCOMPILING) # It would find the host's compiler.
    check_language(CXX)
endif()
if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
else()
    message(STATUS "No C++ compiler: the C++ tests are left out")
    list(FILTER tests EXCLUDE REGEX "\\.cpp$")
    unset(CMAKE_CXX_COMPILER CACHE) # Look again next time: `make test` installs one.
endif()

add_library(test_support OBJECT ${support} tests/sanitizer/leak_check.c)
target_include_directories(test_support PUBLIC src)
target_link_libraries(test_support PUBLIC tenweft_static)

function(tenweft_add_test_program name source)
    tenweft_add_program(${name} tests/${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
endfunction()

# A program exits with 77 if the host lacks the instruction set.
function(tenweft_add_run program label)
    set(folder ${PROJECT_BINARY_DIR}/runs/${program}.${label}) # Runs go side by side.
    file(MAKE_DIRECTORY ${folder})
    add_test(NAME ${program}.${label} COMMAND ${program} WORKING_DIRECTORY ${folder})
    set_tests_properties(${program}.${label} PROPERTIES
        TIMEOUT 900 SKIP_RETURN_CODE 77
        ENVIRONMENT "TENWEFT_CACHE_DIR=${folder}/cache;${ARGN}")
    if(program MATCHES "faults|variants" AND label STREQUAL "gpu") # The longest runs start first.
        set_tests_properties(${program}.${label} PROPERTIES COST 100)
    endif()
endfunction()

# Where the crate's runtime is the default, the other needs runs of its own.
function(tenweft_add_wgpu_native_run program)
    if(TARGET tenweft_runtime AND NOT TENWEFT_SANITIZE)
        tenweft_add_run(${program} gpu.wgpu-native TENWEFT_RUNTIME=wgpu-native ${ARGN})
        set_tests_properties(${program}.gpu.wgpu-native PROPERTIES DEPENDS ${program}.gpu)
    endif()
endfunction()

# The cases whose names hold one of these words, for `ctest -C units` on a device with matrix units.
function(tenweft_add_units_run program)
    add_test(NAME ${program}.units CONFIGURATIONS units COMMAND ${program} ${ARGN})
    set_tests_properties(${program}.units PROPERTIES TIMEOUT 900 ENVIRONMENT
        "TENWEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/runs/units;TEST_MATRIX_UNITS=1")
endfunction()

function(tenweft_add_gpu_runs program)
    if(program MATCHES "interop")
        target_link_libraries(${program} PRIVATE tenweft_wgpu)
        tenweft_add_run(${program} gpu TENWEFT_RUNTIME=wgpu-native)
        return()
    endif()
    tenweft_add_run(${program} gpu) # TENWEFT_DEVICE may name the adapter.
    if(program MATCHES "_(devices|futures|gpu_custom|lifetime|profile|programs|recovery)$")
        tenweft_add_wgpu_native_run(${program})
    endif()
    if(NOT TENWEFT_SANITIZE) # Presets change the shaders, which no sanitizer sees.
        tenweft_add_run(${program} gpu.portable TENWEFT_PRESET=portable)
        # In turn, so that each finds most of its shaders in the driver's cache.
        set_tests_properties(${program}.gpu.portable PROPERTIES DEPENDS ${program}.gpu)
    endif()
    # Smaller workgroups make every shader anew. The Python tests run each op with them.
    if(NOT TENWEFT_SANITIZE AND program MATCHES "custom|matmul|reduce|settings|strategies|variants")
        tenweft_add_run(${program} gpu.mobile TENWEFT_PRESET=mobile)
        set_tests_properties(${program}.gpu.mobile PROPERTIES DEPENDS ${program}.gpu.portable)
    endif()
endfunction()

function(tenweft_add_cpu_runs program)
    set(on_cpu TENWEFT_DEVICE=cpu TENWEFT_THREADS=3)
    if(TENWEFT_SANITIZE MATCHES "thread") # It is slow, and every set shares out its work alike.
        tenweft_add_run(${program} cpu ${on_cpu})
        return()
    endif()
    foreach(isa ${instruction_sets})
        tenweft_add_run(${program} cpu.${isa} ${on_cpu} TENWEFT_CPU_ISA=${isa})
    endforeach()
endfunction()

if(NOT TENWEFT_WEBGPU)
    list(FILTER tests EXCLUDE REGEX "/test_gpu_[^/]*$")
endif()
foreach(source ${tests})
    cmake_path(GET source STEM name)
    tenweft_add_test_program(${name} ${source})
    if(name MATCHES "^test_(file_headers|json)$") # These open no device.
        tenweft_add_run(${name} host)
        continue()
    endif()
    if(TENWEFT_WEBGPU AND NOT name MATCHES "^test_cpu_")
        tenweft_add_gpu_runs(${name})
    endif()
    if(NOT name MATCHES "^test_gpu_")
        tenweft_add_cpu_runs(${name})
    endif()
endforeach()
if(TARGET tenweft_runtime)
    tenweft_add_units_run(test_gpu_units)
    tenweft_add_units_run(test_attention halves in_half steep)
    tenweft_add_units_run(test_attention_gradient halves)
    tenweft_add_units_run(test_halves)
    tenweft_add_units_run(test_matmul half)
endif()
if(TARGET test_hpp)
    target_compile_features(test_hpp PRIVATE cxx_std_17)
    target_compile_options(test_hpp PRIVATE $<IF:$<BOOL:${MSVC}>,/Od,-O0>) # It compiles far sooner.
endif()
target_compile_definitions(test_devices PRIVATE TEST_WEBGPU=$<BOOL:${TENWEFT_WEBGPU}>)

# A machine may have no locale with a decimal comma, so glibc's compiler makes one. Its status is not
# checked, as it warns of the categories left out: the test fails if the locale does not load.
find_program(TENWEFT_LOCALEDEF localedef)
if(TENWEFT_LOCALEDEF AND CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING
   AND NOT TENWEFT_SANITIZE)
    execute_process(
        COMMAND ${TENWEFT_LOCALEDEF} --quiet -c -i comma.def -f ./comma.charmap
                ${PROJECT_BINARY_DIR}/comma
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/c/locale)
    tenweft_add_run(test_json host.comma
        LOCPATH=${PROJECT_BINARY_DIR} LC_ALL= LC_NUMERIC=comma TEST_DECIMAL_POINT=,)
endif()

if(WIN32 AND CMAKE_CROSSCOMPILING AND TENWEFT_WEBGPU) # Stand-ins, for the tests under Wine.
    add_library(bcryptprimitives MODULE tests/platforms/bcryptprimitives.c)
    add_library(dxcompiler MODULE tests/platforms/dxcompiler.c)
    set_target_properties(bcryptprimitives PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tests)
    set_target_properties(dxcompiler PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY tests/dxc)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
    include(cmake/fault_tests.cmake)
endif()

if(TENWEFT_SANITIZE MATCHES "address" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_compile_definitions(test_support PRIVATE TWI_CHECK_LEAKS)
    tenweft_add_test_program(leak_canary tests/sanitizer/leak_canary.c)
    add_test(NAME leak_canary COMMAND leak_canary)
    set_tests_properties(leak_canary PROPERTIES
        PASS_REGULAR_EXPRESSION "LeakSanitizer: detected memory leaks.*tnw_from_")
    include(cmake/fuzz.cmake)
endif()
