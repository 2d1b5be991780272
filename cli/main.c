/* The tenweft command: picks a subcommand. */
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

typedef struct command {
    const char *name;
    int (*run)(char **args, int count);
    const char *usage;
    const char *help;
} command;

static const command commands[] = {
    {"devices", cli_devices, "[--json]",
     "    Lists the adapters with their limits and features, then the CPU.\n"},
    {"inspect", cli_inspect, "FILE",
     "    Lists the tensors and metadata of a .npy, safetensors or GGUF file; or an ONNX model's\n"
     "    inputs, outputs, weights and ops, and all that is not supported.\n"},
    {"eval", cli_eval, "EXPR [NAME=FILE[:TENSOR]]... [-o OUT.npy] [--device D] [--wgsl]",
     "    Evaluates a NumPy-like expression, such as 'sum(a * b, axis=-1)'.\n"
     "    -o OUT.npy     write the result instead of printing it\n"
     "    --fast         let products round their operands, as in generate\n"
     "    --wgsl         print the kernels instead of the result\n"
     "    --profile      also report each kernel's time and rate\n"
     "    --trace FILE   write a trace that Perfetto opens\n"},
    {"run", cli_run, "MODEL.onnx [[NAME=]FILE[:TENSOR]]... [-o OUT] [--device D]",
     "    Runs an ONNX model, and times it. A model's only input needs no name.\n"
     "    -o OUT     write the outputs to a .safetensors file, or the only one to .npy\n"
     "    --f16      store large f32 weights as f16\n"
     "    --fast     let products round their operands, as in generate\n"
     "    --profile  also report each kernel's time and rate in a warm run\n"},
    {"generate", cli_generate, "MODEL.gguf --prompt TEXT [-n N] [--chat] [--device D]",
     "    Writes text with a Llama or Qwen2 model.\n"
     "    -n N             at most N tokens; default: until the text or the context ends\n"
     "    --chat           answer the prompt as a user's message\n"
     "    --system TEXT    the chat's system message\n"
     "    --temperature T  sample, more widely as T grows; 0 takes the likeliest token\n"
     "    --top-k K        sample among the K likeliest tokens\n"
     "    --top-p P        sample among the likeliest tokens that have the share P\n"
     "    --seed S         repeat an earlier sample\n"
     "    --context N      room for N tokens; default: 4096, or the model's limit if less\n"
     "    --fast           let products round their operands: to f16 on matrix units, and\n"
     "                     activations to 8 bits against quantised weights\n"},
    {"bench", cli_bench, "[--json] [--device D] [--filter TEXT] [--quick] [--strategies]",
     "    Times the main kernels on random data, and checks their results.\n"
     "    --filter TEXT  only rows whose name holds TEXT; commas separate choices\n"
     "    --quick        small sizes, for tests and software adapters\n"
     "    --fast         let products on matrix units round their operands to f16\n"
     "    --strategies   the same work under each strategy, from naive to best\n"},
    {"tune", cli_tune, "[--device D] [--quick] [--list] [--clear] [--export FILE]",
     "    Times the variants of the main kernels, and stores the fastest for later runs.\n"
     "    --quick        a few small shapes\n"
     "    --list         show the stored results instead\n"
     "    --clear        remove the stored results instead\n"
     "    --export FILE  also write the results to FILE, for tnw_tuned_import\n"},
};

/* Describes one command, or all if `only` is NULL. */
static int print_help(const command *only) {
    for (size_t i = 0; i < TWI_COUNT(commands); i++)
        if (!only || only == &commands[i])
            printf("tenweft %s %s\n%s\n", commands[i].name, commands[i].usage, commands[i].help);
    puts("tenweft --help | --version\n\n"
         "D is auto, gpu, cpu, an adapter's index or part of its name. Default: $TENWEFT_DEVICE.");
    return CLI_OK;
}

static bool wants_help(char **args, int count) {
    for (int i = 0; i < count && strcmp(args[i], "--") != 0; i++)
        if (strcmp(args[i], "--prompt") == 0 || strcmp(args[i], "--system") == 0)
            i++; /* any text may follow */
        else if (strcmp(args[i], "--help") == 0)
            return true;
    return false;
}

static int dispatch(const char *name, char **args, int count) {
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return print_help(NULL);
    if (strcmp(name, "--version") == 0) {
        printf("tenweft %s\n", tnw_version());
        return CLI_OK;
    }
    for (const command *c = commands; c < commands + TWI_COUNT(commands); c++)
        if (strcmp(name, c->name) == 0)
            return wants_help(args, count) ? print_help(c) : c->run(args, count);
    return cli_fail(CLI_USAGE, "unknown command '%s'", name);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return cli_fail(CLI_USAGE, "name a command");
    int code = dispatch(argv[1], argv + 2, argc - 2);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(CLI_FAILED, "cannot write to standard output");
    return code;
}
