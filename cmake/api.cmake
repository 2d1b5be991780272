# Runs the generator in api/, which writes a language's call layer. Only the bindings need it.

file(GLOB_RECURSE api_inputs CONFIGURE_DEPENDS api/*.py include/tenweft/*.h)

# tenweft_generate(OUTPUT file ARGUMENTS ... [DEPENDS ...]): the file stands for all that it writes.
function(tenweft_generate)
    cmake_parse_arguments(arg "" OUTPUT "ARGUMENTS;DEPENDS" ${ARGN})
    add_custom_command(
        OUTPUT ${arg_OUTPUT}
        COMMAND Python::Interpreter -B -m api ${arg_ARGUMENTS}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        DEPENDS ${api_inputs} ${arg_DEPENDS}
        VERBATIM)
endfunction()
