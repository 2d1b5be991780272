#include "cli/save_text.h"

#include "base/strings/quote.h"
#include "base/system/system.h"
#include "cli/cli.h"
#include "cli/source.h"

#include <stdio.h>
#include <string.h>

/* Recognises the files that hold tensors but do not open: a lone GGUF shard, a zip archive and a
 * model. */
static const char *format_by_magic(const char *path) {
    if (source_is_onnx(path))
        return "onnx";
    char magic[5] = "";
    if (!source_read_start(path, magic, 4))
        return "";
    return strcmp(magic, "GGUF") == 0 ? "gguf" : strcmp(magic, "PK\3\4") == 0 ? "zip" : "";
}

int check_overwrite(const char *path, const char *written) {
    twi_file_facts facts;
    if (!path || !twi_describe_file(path, &facts) || !facts.size)
        return CLI_OK;
    tnw_file *file = tnw_file_open(path);
    const char *format = tnw_file_error(file) ? format_by_magic(path) : tnw_file_format(file);
    int code = CLI_OK;
    if (*format && strcmp(format, written) != 0)
        code = cli_fail(CLI_FAILED,
                        "'%s' is a %s file, which writing %s there would destroy: "
                        "name another file",
                        path, format, written);
    tnw_file_close(file);
    return code;
}

int save_text(const char *path, const char *text) {
    if (check_overwrite(path, "text") != CLI_OK)
        return CLI_FAILED;
    fflush(stdout); /* The path may be /dev/stdout. */
    twi_error error;
    if (twi_save_bytes(path, text, strlen(text), &error) == TNW_OK)
        return CLI_OK;
    return cli_fail(CLI_FAILED, "%s: %s", twi_quote(path).text, error.message);
}
