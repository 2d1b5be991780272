#include "kernels/custom/scanner.h"

#include <ctype.h>
#include <string.h>

static const char *past_block_comment(const char *at) {
    int depth = 0;
    do {
        int change = !strncmp(at, "/*", 2) - !strncmp(at, "*/", 2);
        depth += change;
        at += change ? 2 : 1;
    } while (*at && depth);
    return at;
}

static bool is_word(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }

void twi_advance(twi_scanner *s) {
    const char *at = s->at + s->length;
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (!strncmp(at, "//", 2))
            at += strcspn(at, "\n\v\f\r");
        else if (!strncmp(at, "/*", 2))
            at = past_block_comment(at);
        else
            break;
    }
    s->at = at;
    s->length = *at != 0;
    while (is_word(*at) && is_word(at[s->length]))
        s->length++;
}

twi_scanner twi_scan(const char *source, int *steps) {
    twi_scanner s = {source, source, 0, NULL};
    s.steps = steps;
    twi_advance(&s);
    return s;
}

bool twi_sees(const twi_scanner *s, const char *token) {
    return s->length == strlen(token) && !strncmp(s->at, token, s->length);
}

bool twi_same_token(const twi_scanner *a, const twi_scanner *b) {
    return a->length == b->length && !strncmp(a->at, b->at, a->length);
}

bool twi_take(twi_scanner *s, const char *token) {
    bool found = twi_sees(s, token);
    if (found)
        twi_advance(s);
    return found;
}

bool twi_seek(twi_scanner *s, const char *token) {
    while (s->length && !twi_sees(s, token))
        twi_advance(s);
    return twi_take(s, token);
}

/* Within round or square brackets, angles may be operators, and need no counting. */
void twi_skip_to(twi_scanner *s, const char *ends) {
    for (int brackets = 0, angles = 0; s->length; twi_advance(s)) {
        char mark = *s->at;
        if (!brackets && !angles && strchr(ends, mark))
            return;
        brackets += (mark == '(' || mark == '[') - (mark == ')' || mark == ']');
        if (mark == '<' && s->at[1] == '<')
            twi_advance(s);
        else if (!brackets)
            angles += (mark == '<') - (mark == '>' && angles);
    }
}

bool twi_find_declaration(const twi_scanner *name, const char *keyword, twi_scanner *s) {
    *s = twi_scan(name->source, name->steps);
    for (int depth = 0; s->length; twi_advance(s)) {
        depth += twi_sees(s, "{") - twi_sees(s, "}");
        if (!depth && twi_take(s, keyword) && twi_same_token(s, name)) {
            twi_advance(s);
            return true;
        }
    }
    return false;
}

bool twi_find_workgroup_size(const char *entry, twi_scanner *s) {
    while (twi_seek(s, "@")) {
        if (!twi_take(s, "workgroup_size") || !twi_take(s, "("))
            continue;
        twi_scanner function = *s;
        if (twi_seek(&function, "fn") && twi_sees(&function, entry))
            return true;
    }
    return false;
}

void twi_blank(twi_text *text, size_t start, size_t end) {
    for (size_t i = start; i < end && !text->failed; i++)
        if (text->chars[i] != '\n')
            text->chars[i] = ' ';
}
