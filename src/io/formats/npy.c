/* NumPy's format: a magic, a version, a length, a Python dict literal, and then the data. */
#include "io/formats/formats.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION_AT = 6, LENGTH_AT = 8, DATA_ALIGNMENT = 64, MAX_TYPE_LENGTH = 32 };

/* NumPy writes the code, and reads its other spellings too. Those that follow C's long are 64 bits,
 * as everywhere but on Windows, whose file would then be found too short. */
static const struct {
    const char *code;
    tnw_dtype dtype;
    const char *spellings;
} types[] = {
    {"f2", TNW_F16, "e float16 half"},
    {"f4", TNW_F32, "f float32 single"},
    {"f8", TNW_F64, "d float64 double float"},
    {"i1", TNW_I8, "b int8 byte"},
    {"i2", TNW_I16, "h int16 short"},
    {"i4", TNW_I32, "i int32 intc"},
    {"i8", TNW_I64, "q l n p int64 longlong long int int_ intp"},
    {"u1", TNW_U8, "B uint8 ubyte"},
    {"u2", TNW_U16, "H uint16 ushort"},
    {"u4", TNW_U32, "I uint32 uintc"},
    {"u8", TNW_U64, "Q L N P uint64 ulonglong ulong uint uintp"},
    {"b1", TNW_BOOL, "? bool bool_"},
};

static bool equals(twi_string string, const char *text) {
    return string.length == strlen(text) && !memcmp(string.chars, text, string.length);
}

static bool is_among(twi_string word, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == word.length && !memcmp(words, word.chars, length))
            return true;
    }
    return false;
}

/* Gives the text between the quotes, escapes and all. */
static tnw_status read_string(twi_text_scanner *scanner, twi_string *out) {
    twi_scan_accept(scanner, "u"); /* Python 2 wrote this before Unicode. */
    char quote = twi_scan_peek(scanner);
    *out = (twi_string){"", 0};
    if (quote != '\'' && quote != '"')
        return twi_scan_fail(scanner, "a string");
    const char *start = ++scanner->at;
    for (bool escaped = false; scanner->at < scanner->end; scanner->at++) {
        if (*scanner->at == quote && !escaped) {
            *out = (twi_string){start, (size_t)(scanner->at++ - start)};
            return TNW_OK;
        }
        escaped = *scanner->at == '\\' && !escaped;
    }
    return twi_scan_fail(scanner, "a closing quote");
}

/* Passes the list of fields that describes a structured type. */
static tnw_status skip_fields(twi_text_scanner *scanner) {
    size_t depth = 0;
    do {
        char c = twi_scan_peek(scanner);
        twi_string ignored;
        if (!c)
            return twi_scan_fail(scanner, "']'");
        if (c == '\'' || c == '"')
            TWI_TRY(read_string(scanner, &ignored));
        else
            scanner->at++;
        depth = depth + (c == '[') - (c == ']');
    } while (depth);
    return TNW_OK;
}

static bool is_type_name(twi_string text) {
    for (size_t i = 0; i < text.length; i++) {
        if (text.chars[i] < ' ' || text.chars[i] > '~')
            return false;
    }
    return text.length > 0 && text.length <= MAX_TYPE_LENGTH;
}

static tnw_status read_type(twi_parser *parser, twi_text_scanner *scanner,
                            tnw_file_tensor *tensor) {
    if (twi_scan_peek(scanner) == '[') {
        tensor->type = "structured";
        return skip_fields(scanner);
    }
    twi_string text;
    TWI_TRY(read_string(scanner, &text));
    if (!is_type_name(text))
        return twi_scan_fail(scanner, "a type");
    size_t has_order = strchr("<>|=", text.chars[0]) != NULL;
    twi_string code = {text.chars + has_order, text.length - has_order};
    for (size_t i = 0; i < TWI_COUNT(types); i++) {
        if (equals(code, types[i].code) || is_among(code, types[i].spellings))
            tensor->dtype = types[i].dtype;
    }
    tensor->big_endian = text.chars[0] == '>';
    tensor->type = tensor->dtype ? tnw_dtype_name(tensor->dtype)
                                 : twi_keep_text(parser, text.chars, text.length);
    return tensor->type ? TNW_OK : twi_out_of_memory(parser->error);
}

static tnw_status read_order(twi_parser *parser, twi_text_scanner *scanner,
                             tnw_file_tensor *tensor) {
    (void)parser;
    tensor->column_major = twi_scan_accept(scanner, "True");
    if (!tensor->column_major && !twi_scan_accept(scanner, "False"))
        return twi_scan_fail(scanner, "True or False");
    return TNW_OK;
}

static tnw_status read_shape(twi_parser *parser, twi_text_scanner *scanner,
                             tnw_file_tensor *tensor) {
    TWI_TRY(twi_scan_expect(scanner, "("));
    while (twi_scan_peek(scanner) != ')') {
        uint64_t size;
        TWI_TRY(twi_scan_size(scanner, &size));
        TWI_TRY(twi_add_axis(parser, tensor, size));
        twi_scan_accept(scanner, "L"); /* Python 2 wrote this after a long. */
        if (!twi_scan_accept(scanner, ","))
            break;
    }
    return twi_scan_expect(scanner, ")");
}

static tnw_status read_dict(twi_parser *parser, twi_text_scanner *scanner,
                            tnw_file_tensor *tensor) {
    static const struct {
        const char *key;
        tnw_status (*read)(twi_parser *, twi_text_scanner *, tnw_file_tensor *);
    } fields[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[TWI_COUNT(fields)] = {false};
    TWI_TRY(twi_scan_expect(scanner, "{"));
    for (size_t done = 0; done < TWI_COUNT(fields); done++) {
        twi_string key = {"", 0};
        if ((done == 0 || twi_scan_accept(scanner, ",")) && twi_scan_peek(scanner) != '}')
            TWI_TRY(read_string(scanner, &key));
        size_t i = 0;
        while (i < TWI_COUNT(fields) && !equals(key, fields[i].key))
            i++;
        if (i == TWI_COUNT(fields) || seen[i])
            return twi_scan_fail(scanner, "descr, fortran_order and shape, once each,");
        seen[i] = true;
        TWI_TRY(twi_scan_expect(scanner, ":"));
        TWI_TRY(fields[i].read(parser, scanner, tensor));
    }
    twi_scan_accept(scanner, ",");
    TWI_TRY(twi_scan_expect(scanner, "}"));
    return twi_scan_end(scanner);
}

tnw_status twi_parse_npy(twi_parser *parser) {
    parser->header->format = "npy";
    TWI_TRY(twi_need(parser, VERSION_AT, 2, 1));
    int version = parser->data[VERSION_AT];
    if (version < 1 || version > 3)
        return twi_fail(parser->error, TNW_ERROR_UNSUPPORTED,
                        ".npy version %d is not supported, only 1 to 3", version);
    int width = version == 1 ? 2 : 4;
    TWI_TRY(twi_need(parser, LENGTH_AT, 1, width));
    uint64_t length = twi_little_endian(parser->data + LENGTH_AT, width);

    twi_text_scanner scanner;
    tnw_file_tensor *tensor;
    TWI_TRY(twi_scan_header(parser, LENGTH_AT + width, length, "npy header", &scanner));
    TWI_TRY(twi_add_tensor(parser, (twi_string){"", 0}, &tensor));
    TWI_TRY(read_dict(parser, &scanner, tensor));
    if (tensor->dtype)
        tensor->bytes = twi_file_elements(tensor) * (uint64_t)tnw_dtype_bytes(tensor->dtype, 1);
    TWI_TRY(twi_place_tensor(parser, tensor, LENGTH_AT + width + length));
    /* More may follow the data, as after a second np.save. But if the header also stops short of
     * its line break, its length is wrong, and the data would be read from the wrong place. */
    bool is_shifted = tensor->dtype && (scanner.end[-1] == ' ' || scanner.end[-1] == '\r');
    return is_shifted ? twi_check_layout(parser, tensor->offset, true) : TNW_OK;
}

void twi_write_npy_header(twi_text *out, const tnw_file_tensor *tensor) {
    twi_text_append(out, TWI_NPY_MAGIC "\1\0..", LENGTH_AT + 2);
    for (size_t i = 0; i < TWI_COUNT(types); i++) {
        if (types[i].dtype == tensor->dtype)
            twi_text_printf(out, "{'descr': '%c%s', ", types[i].code[1] == '1' ? '|' : '<',
                            types[i].code);
    }
    twi_text_add(out, "'fortran_order': False, 'shape': (");
    for (int axis = 0; axis < tensor->rank; axis++)
        twi_text_printf(out, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    twi_text_add(out, tensor->rank == 1 ? ",), }" : "), }");
    twi_text_printf(out, "%*s", DATA_ALIGNMENT - (int)(out->length % DATA_ALIGNMENT), "\n");
    if (out->failed)
        return;
    size_t length = out->length - LENGTH_AT - 2;
    out->chars[LENGTH_AT] = (char)(length & 0xFF);
    out->chars[LENGTH_AT + 1] = (char)(length >> 8);
}
