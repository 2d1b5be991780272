# Language standards, warnings and sanitizers for every target of this project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # A build folder still runs after it is moved.
if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

if(MSVC)
    add_compile_options(/W3 /utf-8 $<$<BOOL:${TENWEFT_WERROR}>:/WX>)
    add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
    set(math_library "")
else()
    add_compile_options(
        -Wall -Wextra -Wpedantic -Wshadow -Wvla -Wundef -Wformat=2 -Wno-format-nonliteral
        -Wno-missing-field-initializers
        "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
        "$<$<COMPILE_LANGUAGE:C>:-Werror=implicit-function-declaration>"
        $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> # Messages are cut to fit on purpose.
        $<$<BOOL:${TENWEFT_WERROR}>:-Werror>)
    set(math_library m)
endif()

# Strict C11 hides POSIX, which files and clocks need.
if(APPLE)
    add_compile_definitions(_DARWIN_C_SOURCE)
elseif(NOT WIN32)
    add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
endif()

if(MINGW) # C99's printf, and no DLL of the compiler's to ship.
    add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
    add_link_options(-static-libgcc)
endif()

if(for_wasm) # Code that loops over elements sets its own level.
    add_compile_options(-Oz -flto)
    set(relocatable OFF)
else()
    set(relocatable ON)
endif()

if(TENWEFT_SANITIZE)
    add_compile_options(
        -fsanitize=${TENWEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
    add_link_options(-fsanitize=${TENWEFT_SANITIZE})
endif()
