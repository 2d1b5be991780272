/* tenweft inspect: lists what a file holds, without opening a device. */
#include "cli/cli.h"
#include "cli/escape.h"
#include "cli/print.h"
#include "cli/print_onnx.h"
#include "cli/source.h"

#include <inttypes.h>
#include <string.h>

/* A vocabulary would otherwise fill the screen. */
enum { MOST_ITEMS = 6, MOST_NAME_WIDTH = 60 };

static void print_item(const tnw_metadata *entry, int64_t index) {
    size_t length;
    int64_t integer;
    double number;
    const char *string = tnw_metadata_string(entry, index, &length);
    if (string)
        print_string(stdout, string, length);
    else if (!tnw_metadata_number(entry, index, &number))
        fputs("[...]", stdout);
    else if (entry->kind == TNW_METADATA_BOOL)
        fputs(number != 0 ? "true" : "false", stdout);
    else if (tnw_metadata_integer(entry, index, &integer))
        printf("%" PRId64, integer);
    else
        printf("%.7g", number);
}

static void print_entry(const tnw_metadata *entry) {
    fputs("  ", stdout);
    escape_terminal(stdout, entry->key, strlen(entry->key));
    fputs(entry->is_array ? " = [" : " = ", stdout);
    for (int64_t i = 0; i < entry->count && i < MOST_ITEMS; i++) {
        fputs(i ? ", " : "", stdout);
        print_item(entry, i);
    }
    if (entry->count > MOST_ITEMS)
        printf(", ...] (%" PRId64 " items)\n", entry->count);
    else
        puts(entry->is_array ? "]" : "");
}

static void print_tensor_line(const tnw_file_tensor *t, size_t name_width) {
    fputs("  ", stdout);
    size_t width = escape_terminal(stdout, t->name, strlen(t->name));
    printf("%*s%-7s %12" PRIu64 " bytes  ",
           width < name_width ? (int)(name_width - width) : width > 0, "", t->type, t->bytes);
    print_shape(stdout, t->shape, t->rank);
    printf("%s%s%s\n", t->column_major ? "  Fortran order" : "",
           t->big_endian ? "  big-endian" : "",
           t->dtype == TNW_NO_DTYPE ? "  (cannot be loaded)" : "");
}

static void print_tensors(const tnw_file *file) {
    int count = tnw_file_tensor_count(file);
    size_t name_width = 0;
    for (int i = 0; i < count; i++) {
        const char *name = tnw_file_tensor_at(file, i)->name;
        size_t width = escape_terminal(NULL, name, strlen(name));
        if (width > 0 && width <= MOST_NAME_WIDTH && width + 2 > name_width)
            name_width = width + 2;
    }
    printf("tensors: %d\n", count);
    for (int i = 0; i < count; i++)
        print_tensor_line(tnw_file_tensor_at(file, i), name_width);
}

static void print_file(const tnw_file *file) {
    printf("format: %s\n", tnw_file_format(file));
    int entries = tnw_file_metadata_count(file);
    if (entries)
        printf("metadata: %d\n", entries);
    for (int i = 0; i < entries; i++)
        print_entry(tnw_file_metadata_at(file, i));
    print_tensors(file);
}

/* For a file of no other format. Unless it starts as ONNX does, a failure is `other_error`. */
static int inspect_onnx(const char *path, const char *other_error) {
    tnw_onnx *model = tnw_onnx_load(NULL, path, NULL);
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    int code = CLI_OK;
    if (info)
        print_onnx(info);
    else
        code =
            cli_fail(CLI_FAILED, "%s", source_is_onnx(path) ? tnw_onnx_error(model) : other_error);
    tnw_onnx_close(model);
    return code;
}

int cli_inspect(char **args, int count) {
    const cli_option options[] = {{0}};
    if (cli_parse(args, count, options, 1, 1) < 0)
        return CLI_USAGE;
    tnw_file *file = tnw_file_open(args[0]);
    const char *error = tnw_file_error(file);
    int code = CLI_OK;
    if (!error)
        print_file(file);
    else if (tnw_file_status(file) == TNW_ERROR_FORMAT)
        code = inspect_onnx(args[0], error);
    else
        code = cli_fail(CLI_FAILED, "%s", error);
    tnw_file_close(file);
    return code;
}
