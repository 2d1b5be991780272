# Compiles the simd/ folders once for each instruction set, and lists the results in simd_objects.

if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
    message(FATAL_ERROR "tenweft needs GCC's vector extensions: build with clang-cl (-T ClangCL)")
endif()

# A parent project's variables of these names would show through.
foreach(name thread_library simd_objects instruction_sets baseline_flags)
    set(${name} "")
endforeach()

if(NOT WIN32 AND NOT for_wasm)
    find_package(Threads REQUIRED)
    set(thread_library ${CMAKE_THREAD_LIBS_INIT})
endif()

# The compiler knows the target, which in a cross or 32-bit build is not the system's processor.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TENWEFT_X86_64)

file(GLOB simd_sources CONFIGURE_DEPENDS src/cpu/simd/*.c src/kernels/*/cpu/simd/*.c)

function(tenweft_add_instruction_set isa vector_bytes)
    set(target tenweft_simd_${isa})
    set(flags -O2 -ffp-contract=fast -fno-math-errno ${ARGN})
    if(TENWEFT_SANITIZE) # Instrumented, these take six times as long with -O2 and variables' locations.
        list(APPEND flags -O1 -g1)
    endif()
    if(TENWEFT_SANITIZE MATCHES "address") # It sees overruns itself; both checks take five times as long.
        list(APPEND flags -fno-sanitize=object-size)
    endif()
    list(APPEND flags ${TWI_SIMD_FLAGS}) # Private: the tests of the installs pass -O0.
    if(MSVC)
        list(TRANSFORM flags PREPEND /clang:)
    endif()
    add_library(${target} OBJECT ${simd_sources})
    target_include_directories(${target} PRIVATE src include)
    target_compile_definitions(${target} PRIVATE TWI_ISA=${isa} TWI_VECTOR_BYTES=${vector_bytes})
    target_compile_options(${target} PRIVATE ${flags})
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ${relocatable} C_VISIBILITY_PRESET hidden)
    set(simd_objects ${simd_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
    set(instruction_sets ${instruction_sets} ${isa} PARENT_SCOPE)
endfunction()

if(for_wasm) # Only the loops that ask for it are unrolled, and the link's options for size stay away.
    set(baseline_flags -fno-unroll-loops -fno-vectorize -fno-lto)
endif()
tenweft_add_instruction_set(baseline 16 ${baseline_flags})
if(TENWEFT_X86_64)
    set(avx2_flags -mavx2 -mfma -mf16c)
    if(MINGW) # There GCC does not align the stack for the vectors that it spills.
        list(APPEND avx2_flags $<$<C_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
    endif()
    tenweft_add_instruction_set(avx2 32 ${avx2_flags})
    tenweft_add_instruction_set(avx512 64 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
