/* The filler of shader templates. */
#include "check.h"

#include "wgsl/template/template.h"

#include <string.h>

static twi_term twice(void *user, const twi_term *args) {
    return twi_text_term(twi_format(user, "%s%s", args[0].text, args[0].text));
}

/* The filled text, or the message of its failure. */
static const char *filled(const char *source) {
    twi_text out = {0};
    twi_filler f = {&out, &f};
    const twi_hole holes[] = {{"n", {3}},
                              {"odd", twi_list_where(&f, (const bool[]){0, 1, 0, 1}, 4)},
                              {"twice", .call = twice}};
    twi_error error;
    twi_define(&f, holes, COUNT(holes));
    twi_fill_text(&f, source);
    const char *text = twi_filler_close(&f, &error) ? error.message : out.chars ? out.chars : "";
    char *copy = memcpy(check_alloc(strlen(text) + 1, 1), text, strlen(text));
    twi_text_free(&out);
    return copy;
}

static void expressions(void) {
    CHECK_TEXT(filled("${1 + 2 * n - 7 % 4} ${(n + 1) / 2} ${9 - 3 - 2}u"), "4 2 4u\n");
    CHECK_TEXT(filled("${n > 2 && !0} ${n <= 2 || n != 3} ${ceil_div(n, 2)} ${max(n, 5)}"),
               "1 0 2 5\n");
    CHECK_TEXT(filled("${n == 1 ? \"a\" : n == 3 ? twice(\"b${n}\") : \"c\"}"), "b3b3\n");
}

static void loops_and_branches(void) {
    CHECK_TEXT(
        filled("#for i in n\n #if i == 0\na\n #elif i == 1\n #for j in odd\n${i}${j}\n #end\n"
               " #else\nc\n #end\n#end\nz"),
        "a\n11\n13\nc\nz\n");
    CHECK_TEXT(filled("#for i in 0\n${unknown}\n#end\n#if 1\na\n#elif unknown\nb\n#end\n"), "a\n");
}

static void macros_and_scopes(void) {
    CHECK_TEXT(filled("#macro m(a, b)\n#let n = a + k\n${b}${n}\n#end\n#let k = 10\n"
                      "#use m(1, \"x\")\n${n}"),
               "x11\n3\n");
}

static void faults_are_named(void) {
    CHECK_CONTAINS(filled("a${nn}"), "unknown name at 'nn}'");
    CHECK_CONTAINS(filled("#for i in 2\n#end\n${i}"), "unknown name");
    CHECK_CONTAINS(filled("${n / 0}"), "division by zero");
    CHECK_CONTAINS(filled("${\"a\" + 1}"), "arithmetic on text");
    CHECK_CONTAINS(filled("${n(1)}"), "arguments to a value");
    CHECK_CONTAINS(filled("$n"), "expected '${'");
    CHECK_CONTAINS(filled("#if n\na\n"), "expected '#end'");
    CHECK_CONTAINS(filled("#end\n"), "no block to end");
    CHECK_CONTAINS(filled("#if n n\n#end\n"), "unexpected text");
    CHECK_CONTAINS(filled("#define a\n"), "unknown directive");
    CHECK_CONTAINS(filled("#use n()\n"), "not a macro");
    CHECK_CONTAINS(filled("#macro m(a, b)\n#end\n#use m(1)\n"), "expected ')'");
    CHECK_CONTAINS(filled("#include \"none.wgsl\"\n"), "no such file");
}

static void text_has_no_limit(void) {
    const char *text = filled("#let a = \"x\"\n#macro grow(k)\n#let a = twice(a)\n#if k\n"
                              "#use grow(k - 1)\n#else\n${a}\n#end\n#end\n#use grow(15)\n");
    CHECK_INT(strspn(text, "x"), 1 << 16);
}

CHECK_MAIN(CASE(expressions), CASE(loops_and_branches), CASE(macros_and_scopes),
           CASE(faults_are_named), CASE(text_has_no_limit))
