/* Tells formats apart, and names the files that people mistake for tensor files. */
#include "io/formats/formats.h"

#include "base/onnx_start.h"

#include <string.h>

enum { SNIFFED_BYTES = 64 };

static const struct {
    const char *start; /* with letters in lower case */
    const char *what;
} impostors[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the data: fetch it with `git lfs pull`"},
    {"<", "an HTML or XML page, probably from a download that failed"},
    {"{", "JSON text, not tensor data"},
    {"pk\x03\x04", "a zip archive, such as .npz or a PyTorch checkpoint: unzip a .npz to get its "
                   ".npy files, and convert a checkpoint to safetensors"},
    {"\x1f\x8b", "compressed with gzip: unpack it first"},
    {"\x80\x02", "a Python pickle: convert it to safetensors"},
    {"\x80\x04", "a Python pickle: convert it to safetensors"},
    {"\x89hdf", "an HDF5 file: convert it to safetensors"},
    {"lmgg", "in GGML's old format: convert it to GGUF"},
    {"tjgg", "in GGML's old format: convert it to GGUF"},
};

static bool starts_with(const unsigned char *data, size_t size, const char *start) {
    for (size_t i = 0; start[i]; i++) {
        if (i == size)
            return false;
        int lower = data[i] >= 'A' && data[i] <= 'Z' ? data[i] - 'A' + 'a' : data[i];
        if (lower != (unsigned char)start[i])
            return false;
    }
    return true;
}

static size_t skip_space(const unsigned char *data, size_t size, size_t at) {
    while (at < size && data[at] && strchr(" \t\r\n", data[at]))
        at++;
    return at;
}

static tnw_status refuse(const unsigned char *data, size_t size, twi_error *error) {
    size_t skip = skip_space(data, size, starts_with(data, size, "\xef\xbb\xbf") ? 3 : 0);
    /* A file this short may be the start of anything. */
    if (size <= 8)
        return twi_fail(error, TNW_ERROR_FORMAT, "the file is cut short: it has %zu bytes", size);
    for (size_t i = 0; i < TWI_COUNT(impostors); i++) {
        if (starts_with(data + skip, size - skip, impostors[i].start))
            return twi_fail(error, TNW_ERROR_FORMAT, "the file is %s", impostors[i].what);
    }
    if (twi_starts_as_onnx(data, size))
        return twi_fail(error, TNW_ERROR_FORMAT,
                        "the file is an ONNX model: use onnx.load, tnw_onnx_load or `tenweft run`");
    return twi_fail(error, TNW_ERROR_FORMAT, "not a .npy, safetensors or GGUF file");
}

tnw_status twi_parse(twi_parser *parser) {
    if (!parser->file_bytes)
        return twi_fail(parser->error, TNW_ERROR_FORMAT, "the file is empty");
    size_t size = parser->file_bytes < SNIFFED_BYTES ? (size_t)parser->file_bytes : SNIFFED_BYTES;
    TWI_TRY(twi_need(parser, 0, size, 1));
    const unsigned char *data = parser->data;
    if (size >= 6 && !memcmp(data, TWI_NPY_MAGIC, 6))
        return twi_parse_npy(parser);
    if (size >= 4 && !memcmp(data, "GGUF", 4))
        return twi_parse_gguf(parser);
    /* Safetensors has no magic: a 64-bit length, whose top byte is 0 unlike text's, then JSON. */
    size_t json = skip_space(data, size, 8);
    if (size > 8 && data[7] == 0 && (json == size || data[json] == '{'))
        return twi_parse_safetensors(parser);
    return refuse(data, size, parser->error);
}
