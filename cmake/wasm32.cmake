# A toolchain file: builds for WebAssembly with Debian's Clang and wasi-libc.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(CMAKE_C_COMPILER clang-19 CACHE STRING "A Clang that targets WebAssembly")
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)
set(TENWEFT_WASI_SYSROOT /usr CACHE PATH "Where wasi-libc is")
set(CMAKE_C_FLAGS_INIT "--sysroot=${TENWEFT_WASI_SYSROOT} -msimd128 -mbulk-memory -mnontrapping-fptoint")
