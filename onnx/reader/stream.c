/* Cuts the pieces of a model's file into the fields of the model and of its graph. Each field is
 * read once it is whole, so the host holds one weight at a time. */
#include "onnx/reader/reader.h"

#include <string.h>

enum { MODEL_GRAPH = 7 };

static const struct {
    size_t offset;
    const char *start, *what;
} impostors[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the model: fetch it with `git lfs pull`"},
    {0, "<", "an HTML or XML page, probably from a download that failed"},
    {0, "{", "JSON text, not an ONNX model"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint: unzip it, or export it to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip: unpack it first"},
    {0, "\x80\x02", "a Python pickle: export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle: export the model to ONNX"},
    {0, "\x93NUMPY", "a .npy file, not an ONNX model"},
    {0, "GGUF", "a GGUF file, not an ONNX model"},
    {0, "ir_version:", "an ONNX model as text: save it in the binary form"},
    {4, "ORTM", "in ONNX Runtime's own .ort format: load the .onnx file that it was made from"},
    {4, "TFL3", "a TensorFlow Lite model, not an ONNX model"},
    {8, "{\"", "a safetensors file, which holds weights but no graph"},
};

static void sniff(onnx_reader *r) {
    size_t skip = r->start_bytes >= 3 && !memcmp(r->start, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (skip < r->start_bytes && r->start[skip] && strchr(" \t\r\n", r->start[skip]))
        skip++;
    /* Every writer puts the IR version first, which is field 1. */
    for (size_t i = 0; i < TWI_COUNT(impostors) && memcmp(r->start, "\x08", 1); i++) {
        size_t at = impostors[i].offset ? impostors[i].offset : skip;
        size_t length = strlen(impostors[i].start);
        if (at + length <= r->start_bytes && !memcmp(r->start + at, impostors[i].start, length)) {
            twi_fail(&r->error, TNW_ERROR_FORMAT, "the file is %s", impostors[i].what);
            return;
        }
    }
}

static void read_field(onnx_reader *r) {
    if (r->graph_end)
        onnx_read_graph_field(r, &r->graph, &r->field);
    else
        onnx_read_model_field(r, &r->field);
    if (r->position == r->graph_end)
        r->graph_end = 0;
}

static void begin_field(onnx_reader *r) {
    uint64_t length = r->field.wire == ONNX_DELIMITED ? r->field.value : 0;
    uint64_t end = r->graph_end ? r->graph_end : INT64_MAX;
    if (r->position > end || length > end - r->position) {
        onnx_damaged(&r->error, "a field is longer than its message");
    } else if (!r->graph_end && r->field.number == MODEL_GRAPH && length) {
        r->has_graph = true;
        r->graph_end = r->position + length;
    } else if (length) {
        r->gatherer.missing = length;
    } else {
        read_field(r);
    }
}

static void read_head_byte(onnx_reader *r, uint8_t byte) {
    r->head[r->head_bytes++] = byte;
    r->position++;
    onnx_bytes head = {r->head, r->head + r->head_bytes};
    if (onnx_read_head(&head, &r->field)) {
        r->head_bytes = 0;
        begin_field(r);
    } else if (r->head_bytes == ONNX_HEAD_BYTES) {
        onnx_damaged(&r->error, "a field is malformed");
    }
}

static void cut(onnx_reader *r, onnx_bytes piece) {
    while (piece.at < piece.end && !r->error.code) {
        if (!r->gatherer.missing)
            read_head_byte(r, *piece.at++);
        else if (onnx_gather(r, &piece, &r->field.bytes))
            read_field(r);
    }
}

static void read_start(onnx_reader *r) {
    r->sniffed = true;
    sniff(r);
    cut(r, (onnx_bytes){r->start, r->start + r->start_bytes});
}

void onnx_stream_write(onnx_reader *r, onnx_bytes piece) {
    while (r->start_bytes < sizeof r->start && piece.at < piece.end)
        r->start[r->start_bytes++] = *piece.at++;
    if (!r->sniffed && r->start_bytes == sizeof r->start)
        read_start(r);
    cut(r, piece);
}

void onnx_stream_end(onnx_reader *r) {
    if (!r->sniffed)
        read_start(r);
    if (r->error.code)
        return;
    uint64_t wanted = r->graph_end ? r->graph_end : r->position + r->gatherer.missing;
    if (!r->position)
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the file is empty");
    else if (!r->ir_version && !r->has_graph)
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the file is no ONNX model, or is cut short");
    else if (wanted > r->position)
        twi_fail(&r->error, TNW_ERROR_FORMAT,
                 "the file is cut short (truncated): it has %llu bytes of at least %llu",
                 (unsigned long long)r->position, (unsigned long long)wanted);
    else if (r->head_bytes || !r->has_graph || !r->opsets.count)
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the file is cut short (truncated): %s",
                 r->head_bytes  ? "it ends inside a field"
                 : r->has_graph ? "it names no opset"
                                : "it has no graph");
}
