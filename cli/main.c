/* The tenweft command: picks a subcommand. */
#include "cli/cli.h"
#include "cli/console.h"

#include <stdio.h>
#include <string.h>

typedef struct command {
    const char *name;
    int (*run)(char **args, int count);
    const char *usage;
    const char *help;
} command;

#define MODEL_OPTIONS                                                                              \
    "    --system TEXT    the chat's system message\n"                                             \
    "    --format NAME    a chat format, in place of the model's own\n"                            \
    "    --no-thinking    ask a model that reasons to answer at once\n"                            \
    "    -n N             at most N tokens; default: until the text or the context ends\n"         \
    "    --stop TEXT      end before TEXT; it may be given several times\n"                        \
    "    --temperature T  sample, more widely as T grows; 0 takes the likeliest token\n"           \
    "    --top-k K        sample among the K likeliest tokens\n"                                   \
    "    --top-p P        sample among the likeliest tokens that have the share P\n"               \
    "    --min-p P        sample among the tokens with P times the likeliest's chance\n"           \
    "    --repetition-penalty R  above 1, make the text's tokens less likely to come again\n"      \
    "    --seed S         repeat an earlier sample\n"                                              \
    "    --context N      room for N tokens; default: 4096, or the model's limit if less\n"        \
    "    --quantize Q     q8_0 or q4_0: quantise float weights as they load\n"                     \
    "    --fast           let products round their operands: to f16 on matrix units, and\n"        \
    "                     activations to 8 bits against quantised weights\n"                       \
    "    --device D       where to run\n"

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
    {"generate", cli_generate, "MODEL --prompt TEXT [--chat] [OPTION]...",
     "    Writes text with a language model: a GGUF file, or a Hugging Face folder.\n"
     "    --chat           answer the prompt as a user's message\n" MODEL_OPTIONS},
    {"chat", cli_chat, "MODEL [OPTION]...",
     "    Chats with a language model, a line at a time. /help lists the chat's "
     "commands.\n" MODEL_OPTIONS},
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

static int run(const command *c, char **args, int count) {
    int code = c->run(args, count);
    return cli_help_was_asked() ? print_help(c) : code;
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
            return run(c, args, count);
    return cli_fail(CLI_USAGE, "unknown command '%s'", name);
}

static int start(int argc, char **argv) {
    if (argc < 2)
        return cli_fail(CLI_USAGE, "name a command");
    int code = dispatch(argv[1], argv + 2, argc - 2);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(CLI_FAILED, "cannot write to standard output");
    return code;
}

#ifdef _WIN32
int wmain(int argc, wchar_t **argv);
int wmain(int argc, wchar_t **argv) { return console_run(start, argc, argv); }
#else
int main(int argc, char **argv) { return start(argc, argv); }
#endif
