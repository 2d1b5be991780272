/* The JSON reader and writer, and the decimal numbers under them. One run has a locale whose
 * decimal point is a comma. */
#include "check.h"

#include "base/json/reader.h"
#include "base/json/writer.h"

#include <fenv.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static twi_error error;

/* The copy has no NUL after it, so that a sanitizer sees a read past its end. */
static twi_json reader_of(const char *text) {
    size_t length = strlen(text);
    char *copy = check_alloc(length ? length : 1, 1);
    memcpy(copy, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return (twi_json){twi_scan_text(copy, length, "JSON", &error)};
}

static tnw_status skip(const char *text) {
    twi_json json = reader_of(text);
    return twi_json_finish(&json, twi_json_skip(&json));
}

/* NaN if it is refused. */
static double number(const char *text) {
    twi_json json = reader_of(text);
    double value = NAN;
    return twi_json_finish(&json, twi_json_number(&json, &value)) == TNW_OK ? value : NAN;
}

static tnw_status read_integer(const char *text, int64_t *value) {
    twi_json json = reader_of(text);
    return twi_json_finish(&json, twi_json_integer(&json, value));
}

/* It lasts until the case ends. */
static const char *text_of(twi_text *text) {
    check_defer(free, text->chars);
    return text->chars;
}

static const char *written(double value) {
    twi_text text = {0};
    twi_json_put_number(&(twi_json_writer){&text}, NULL, value);
    return text_of(&text);
}

static void takes_the_locale_of_the_run(void) {
    const char *point = getenv("TEST_DECIMAL_POINT");
    if (point)
        setlocale(LC_NUMERIC, "");
    CHECK_TEXT(localeconv()->decimal_point, point ? point : ".");
}

static void numbers_round_to_nearest(void) {
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"0", 0},
        {"-12.5e-1", -1.25},
        {"1E+2", 100},
        {"0.1", 0x1.999999999999ap-4},
        {"1e-05", 0x1.4f8b588e368f1p-17},
        {"1e23", 0x1.52d02c7e14af6p76},
        {"9007199254740993", 0x1p53}, /* halfway, so to the even one */
        {"9007199254740995", 0x1p53 + 4},
        {"1.7976931348623158e308", DBL_MAX},
        {"2.2250738585072011e-308", 0x0.fffffffffffffp-1022},
        {"2.4703282292062328e-324", 0x1p-1074},
        {"2.4703282292062327e-324", 0},
        {"1e-99999999999999999999999", 0},
        {"0e99999999999999999999999", 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_note("%s", cases[i].text);
        CHECK(number(cases[i].text) == cases[i].value);
    }
    CHECK(signbit(number("-0.0")));
}

static double with_zeros(const char *before, const char *after) {
    twi_text text = {0};
    twi_text_printf(&text, "%s%02000d%s", before, 0, after);
    return number(text_of(&text));
}

static void every_digit_counts(void) {
    CHECK(with_zeros("9007199254740993.", "") == 0x1p53);
    CHECK(with_zeros("9007199254740993.", "1") == 0x1p53 + 2);
    CHECK(with_zeros("0.", "25e2001") == 2.5);
    CHECK(with_zeros("25", "e-2001") == 2.5);
}

static void the_rounding_mode_changes_nothing(void) {
    fesetround(FE_DOWNWARD);
    double tenth = number("0.1");
    const char *text = written(0x1.3333333333333p-2);
    fesetround(FE_TONEAREST);
    CHECK(tenth == 0x1.999999999999ap-4);
    CHECK_TEXT(text, "0.3");
}

static void written_numbers_read_back(void) {
    CHECK_TEXT(written(-1.5e-7), "-1.5e-07");
    CHECK_TEXT(written(1572864), "1572864");
    CHECK_TEXT(written(0x1.3333333333334p-2), "0.30000000000000004");
    CHECK_TEXT(written(NAN), "null");
    CHECK_TEXT(written(-INFINITY), "null");
    CHECK(number(written(DBL_MAX)) == DBL_MAX);
    uint64_t bits = 1;
    for (int i = 0; i < 2000; i++, bits = bits * 6364136223846793005u + 1442695040888963407u) {
        double value;
        memcpy(&value, &bits, sizeof value);
        check_note("%a", value);
        CHECK(!isfinite(value) || number(written(value)) == value);
    }
}

static void integers_are_exact(void) {
    int64_t value;
    CHECK(read_integer("9223372036854775807", &value) == TNW_OK && value == INT64_MAX);
    CHECK(read_integer(" -9223372036854775808", &value) == TNW_OK && value == INT64_MIN);
    CHECK(read_integer("-0", &value) == TNW_OK && value == 0);
    const char *refused[] = {"9223372036854775808",
                             "-9223372036854775809",
                             "18446744073709551616",
                             "1.0",
                             "1e3",
                             "true"};
    for (size_t i = 0; i < COUNT(refused); i++) {
        CHECK_INT(read_integer(refused[i], &value), TNW_ERROR_FORMAT);
        CHECK_CONTAINS(error.message, "expected an integer");
    }
}

static void a_fault_names_its_position(void) {
    static const char *const cases[][2] = {
        {"", "a value at byte 0"},
        {"[1,]", "a value at byte 3"},
        {"[01]", "']' at byte 2"},
        {"+1", "a value at byte 0"},
        {".5", "a value at byte 0"},
        {"- 1", "a digit at byte 1"},
        {"1.", "a digit at byte 2"},
        {"1e+", "a digit at byte 3"},
        {"NaN", "a value at byte 0"},
        {"tru", "a value at byte 0"},
        {"1 2", "the end at byte 2"},
        {"{1:2}", "a string at byte 1"},
        {"\"a\tb\"", "closing quote at byte 2"},
        {"\"\xed\xa0\x80\"", "UTF-8 text or a closing quote at byte 1"},
        {"\"\\u12", "a valid escape at byte 2"},
        {"{\n \"\xc3\xa9\" 1}", "malformed JSON: expected ':' at byte 8 (line 2, column 6)"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_note("%s", cases[i][0]);
        CHECK_INT(skip(cases[i][0]), TNW_ERROR_FORMAT);
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
    CHECK(isnan(number(" 1.7976931348623159e308")));
    CHECK_CONTAINS(error.message, "a number that fits a double at byte 1");
}

static tnw_status skip_nested(int depth) {
    char *text = check_alloc(2 * (size_t)depth + 2, 1);
    memset(text, '[', (size_t)depth);
    text[depth] = '1';
    memset(text + depth + 1, ']', (size_t)depth);
    return skip(text);
}

static void nesting_has_a_limit(void) {
    CHECK_INT(skip_nested(32), TNW_OK);
    CHECK_INT(skip_nested(33), TNW_ERROR_UNSUPPORTED);
    CHECK_CONTAINS(error.message, "32 levels of nesting at byte 33");
}

typedef struct config {
    double eps;
    bool tied;
    int nulls;
} config;

static tnw_status read_member(twi_json *json, void *user) {
    config *c = user;
    if (twi_json_string_is(json, "eps"))
        return twi_json_number(json, &c->eps);
    if (twi_json_string_is(json, "tied"))
        return twi_json_bool(json, &c->tied);
    if (!twi_json_accept_null(json))
        return twi_json_skip(json);
    c->nulls++;
    return TNW_OK;
}

static void a_visitor_picks_members(void) {
    config c = {0};
    twi_json json = reader_of(
        "{\"e\\u0070s\": 0.5, \"x\": {\"eps\": [1, {}]}, \"eps\\u0000\": null, \"tied\": true}\n");
    CHECK_INT(twi_json_finish(&json, twi_json_object(&json, read_member, &c)), TNW_OK);
    CHECK(c.eps == 0.5 && c.tied && c.nulls == 1);
    json = reader_of("{\"tied\": 1}");
    CHECK_INT(twi_json_finish(&json, twi_json_object(&json, read_member, &c)), TNW_ERROR_FORMAT);
    CHECK_CONTAINS(error.message, "true or false at byte 9");
}

static const char *sample(int line_depth) {
    twi_text text = {0};
    twi_json_writer writer = {&text, line_depth};
    twi_json_begin_object(&writer, NULL);
    twi_json_begin_array(&writer, "a");
    twi_json_put_integer(&writer, NULL, -1);
    twi_json_put_size(&writer, NULL, UINT64_MAX);
    twi_json_begin_object(&writer, NULL);
    twi_json_end_object(&writer);
    twi_json_end_array(&writer);
    twi_json_put_bool(&writer, "b", false);
    twi_json_end_object(&writer);
    return text_of(&text);
}

static void the_writer_lays_out_and_escapes(void) {
    CHECK_TEXT(sample(0), "{\"a\":[-1,18446744073709551615,{}],\"b\":false}");
    CHECK_TEXT(sample(1), "{\n  \"a\": [-1, 18446744073709551615, {}],\n  \"b\": false\n}\n");
    twi_text text = {0};
    twi_json_put_string(&(twi_json_writer){&text}, NULL, "\"\\\n\xc3\xa9\xff\xe2\x80\xa8");
    CHECK_TEXT(text_of(&text), "\"\\\"\\\\\\u000a\xc3\xa9\xef\xbf\xbd\\u2028\"");
}

CHECK_MAIN(CASE(takes_the_locale_of_the_run), CASE(numbers_round_to_nearest),
           CASE(every_digit_counts), CASE(the_rounding_mode_changes_nothing),
           CASE(written_numbers_read_back), CASE(integers_are_exact),
           CASE(a_fault_names_its_position), CASE(nesting_has_a_limit),
           CASE(a_visitor_picks_members), CASE(the_writer_lays_out_and_escapes))
