# The WebAssembly module: the public API over the web driver, the command's expression language, and
# wasi-libc.

# These block, or need files or a native device.
set(left_out tnw_open_on_device tnw_future_wait tnw_future_poll tnw_file_open tnw_load
    tnw_save_npy tnw_save_safetensors tnw_checkpoint_save tnw_checkpoint_load tnw_matmul_streamed
    tnw_profile_stop tnw_tune tnw_tune_standard tnw_synchronize tnw_item tnw_to_device
    tnw_quantize tnw_set_tune_on_first_use tnw_file_read tnw_output_open tnw_output_write
    tnw_output_commit tnw_output_error tnw_output_close tnw_nonzero tnw_unique_all
    tnw_transcribe tnw_transcription_wait
    tnw_repeat_each tnw_onnx_load tnw_tokenizer_open tnw_onnx_run tnw_llm_load
    tnw_folder_open tnw_task_wait)
# The JavaScript has its own ways to do these.
list(APPEND left_out tnw_list_devices tnw_device_list_error tnw_device_list_count
    tnw_device_list_at tnw_device_list_free tnw_set_interrupt tnw_version tnw_dtype_name
    tnw_dtype_from_name tnw_promote_types tnw_op_arity tnw_apply tnw_file_find_tensor
    tnw_file_find_metadata tnw_is_watched tnw_llm_load_memory tnw_onnx_load_memory tnw_scope_begin
    tnw_scope_end tnw_scope_return tnw_tensor_context tnw_tokenizer_bytes)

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

# These loop over elements, so their small functions are inlined.
file(GLOB hot_sources src/cpu/*.c src/kernels/*/cpu.c src/kernels/*/cpu/*.c src/graph/blocks.c
    src/graph/dtype.c src/graph/quantize.c)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -Os)

file(GLOB expression_sources CONFIGURE_DEPENDS cli/expr/*.c)
add_executable(tenweft_wasm $<TARGET_OBJECTS:tenweft_objects> ${simd_objects} ${expression_sources})
target_include_directories(tenweft_wasm PRIVATE . src include)
set_target_properties(tenweft_wasm PROPERTIES OUTPUT_NAME tenweft SUFFIX .wasm)
# With the stack first, an overflow traps. Below 2 GiB, JavaScript sees no address as negative.
target_link_options(tenweft_wasm PRIVATE -mexec-model=reactor -flto -O0 ${exports}
    LINKER:--gc-sections,--strip-all,--export-table,--growable-table
    LINKER:--stack-first,-z,stack-size=1048576,--max-memory=2147483648)
# The compiler has inlined what pays. These passes of the link would only make the rest longer.
target_link_options(tenweft_wasm PRIVATE
    LINKER:-mllvm=-inline-threshold=-20000,-mllvm=-disable-lsr,-mllvm=-vectorize-slp=false
    LINKER:-mllvm=-disable-machine-licm,-mllvm=-disable-machine-cse)
# So would these, here and in the compiler. An engine does their work again in any case.
set(switches -disable-lftr -replexitval=never -indvars-widen-indvars=false -enable-pre=false
    -enable-load-pre=false)
foreach(switch ${switches})
    target_compile_options(tenweft_objects PRIVATE "SHELL:-mllvm ${switch}")
    target_link_options(tenweft_wasm PRIVATE LINKER:-mllvm=${switch})
endforeach()

# Clang would run wasm-opt itself, but not for size. -O0 above stops that, and leaves LTO as it is;
# with --no-wasm-opt, Clang 19 does not link at all.
find_program(TENWEFT_WASM_OPT wasm-opt REQUIRED)
# The passes of -Oz, but for those whose shorter output compresses worse, such as memory-packing.
set(passes duplicate-function-elimination ssa-nomerge dce remove-unused-names remove-unused-brs
    remove-unused-names optimize-instructions pick-load-signs precompute-propagate
    optimize-added-constants-propagate code-pushing simplify-locals-nostructure vacuum
    reorder-locals remove-unused-brs merge-locals coalesce-locals simplify-locals vacuum
    reorder-locals coalesce-locals reorder-locals vacuum code-folding merge-blocks
    remove-unused-brs remove-unused-names merge-blocks precompute-propagate optimize-instructions
    rse vacuum dae-optimizing inlining-optimizing duplicate-function-elimination
    simplify-globals-optimizing remove-unused-module-elements dealign generate-stack-ir
    optimize-stack-ir)
list(TRANSFORM passes PREPEND --)
add_custom_command(TARGET tenweft_wasm POST_BUILD VERBATIM
    COMMAND ${TENWEFT_WASM_OPT} --low-memory-unused --traps-never-happen
            --optimize-level 2 --shrink-level 2 ${passes}
            --enable-simd --enable-bulk-memory --enable-sign-ext --enable-nontrapping-float-to-int
            --strip-producers --strip-target-features tenweft.wasm -o tenweft.wasm)

# Functions and locals get the numbers that compress best.
find_program(TENWEFT_NODE node REQUIRED)
file(GLOB pack_sources CONFIGURE_DEPENDS js/pack/*.mjs)
set_target_properties(tenweft_wasm PROPERTIES LINK_DEPENDS "${pack_sources}")
add_custom_command(TARGET tenweft_wasm POST_BUILD VERBATIM
    COMMAND ${TENWEFT_NODE} ${PROJECT_SOURCE_DIR}/js/pack/main.mjs tenweft.wasm)
