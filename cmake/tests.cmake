# Each tests/c/test_NAME.c or .cpp is a program and a CTest test. The other .c files there are
# linked into every one.

file(GLOB tests CONFIGURE_DEPENDS tests/c/test_*.c tests/c/test_*.cpp)
file(GLOB support CONFIGURE_DEPENDS tests/c/*.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")

include(CheckLanguage)
check_language(CXX)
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

function(tenweft_add_test source)
    cmake_path(GET source STEM name)
    tenweft_add_program(${name} tests/${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

foreach(source ${tests})
    tenweft_add_test(${source})
endforeach()

if(TENWEFT_SANITIZE MATCHES "address" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_compile_definitions(test_support PRIVATE TWI_CHECK_LEAKS)
    tenweft_add_test(tests/sanitizer/leak_canary.c)
    set_tests_properties(leak_canary PROPERTIES
        PASS_REGULAR_EXPRESSION "LeakSanitizer: detected memory leaks.*tnw_from_")
endif()
