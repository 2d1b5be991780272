# The WebAssembly module: the public API over the web driver, with no import from WASI.

# These block, or need files or a native device.
set(left_out tnw_open_on_device tnw_future_wait tnw_future_poll tnw_file_open tnw_load
    tnw_save_npy tnw_save_safetensors tnw_checkpoint_save tnw_checkpoint_load tnw_matmul_streamed
    tnw_profile_stop tnw_tune tnw_tune_standard tnw_synchronize tnw_item tnw_to_device
    tnw_quantize tnw_set_tune_on_first_use tnw_file_read tnw_output_open tnw_output_write
    tnw_output_commit tnw_output_error tnw_output_close)
# JavaScript has its own form of these.
list(APPEND left_out tnw_list_devices tnw_device_list_error tnw_device_list_count
    tnw_device_list_at tnw_device_list_free tnw_dtype_name tnw_dtype_bytes tnw_dtype_from_name
    tnw_promote_types tnw_scope_begin tnw_scope_end tnw_scope_return tnw_tensor_context tnw_shape
    tnw_op_arity tnw_version tnw_apply tnw_ones tnw_file_find_tensor tnw_file_find_metadata
    tnw_stack)
# It makes the elementwise ops from twi_web_op.
file(STRINGS src/graph/op_table.h ops REGEX "^OP\\(")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/graph/op_table.h)
list(TRANSFORM ops REPLACE "^OP\\([A-Z0-9_]+, *([a-z0-9_]+),.*" "tnw_\\1")
list(APPEND left_out ${ops})

file(GLOB headers CONFIGURE_DEPENDS include/tenweft/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(exports malloc free)
foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nTNW_API [^(]+" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[ *\n]" "")
    list(APPEND exports ${declarations})
endforeach()
list(REMOVE_ITEM exports ${left_out})
list(TRANSFORM exports PREPEND LINKER:--export=)

# These stand in for parts of the C library. The optimiser adds calls to such functions, so they
# stay out of LTO, and must not be turned into calls to themselves.
file(GLOB libc_sources src/base/wasm_*.c)
set_source_files_properties(${libc_sources} PROPERTIES COMPILE_OPTIONS "-fno-lto;-fno-builtin")

add_executable(tenweft_wasm $<TARGET_OBJECTS:tenweft_objects> ${simd_objects})
set_target_properties(tenweft_wasm PROPERTIES OUTPUT_NAME tenweft SUFFIX .wasm)
# With the stack first, an overflow traps. Below 2 GiB, JavaScript sees no address as negative.
# Data ends below 1 MiB, so its addresses take three bytes. Inlining at this stage only adds size.
# Strength reduction makes loops longer and no faster, as the engine compiles them again.
target_link_options(tenweft_wasm PRIVATE -mexec-model=reactor -flto -O0 ${exports}
    LINKER:--gc-sections,--strip-all,--export-table,--growable-table
    LINKER:-mllvm,-disable-lsr,-mllvm,-inline-threshold=-20000
    LINKER:--stack-first,-z,stack-size=917504,--max-memory=2147483648)
set_property(TARGET tenweft_wasm PROPERTY LINK_DEPENDS
    ${PROJECT_SOURCE_DIR}/scripts/pack_wasm.py ${PROJECT_SOURCE_DIR}/scripts/wasm_binary.py)

# Clang would run wasm-opt itself, but not for size. -O0 above stops that, and leaves LTO as it is;
# with --no-wasm-opt, Clang 19 does not link at all.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(TENWEFT_WASM_OPT wasm-opt REQUIRED)
add_custom_command(TARGET tenweft_wasm POST_BUILD VERBATIM
    COMMAND ${TENWEFT_WASM_OPT} -Oz --flatten --rereloop -Oz --merge-similar-functions -Oz --converge
            --one-caller-inline-max-function-size=0 --zero-filled-memory --low-memory-unused
            --enable-simd --enable-bulk-memory --enable-sign-ext --enable-nontrapping-float-to-int
            --strip-producers --strip-target-features tenweft.wasm -o tenweft.wasm
    COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/pack_wasm.py tenweft.wasm)
