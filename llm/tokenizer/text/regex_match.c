/* Runs a compiled pattern by backtracking. */
#include "llm/tokenizer/text/regex.h"

enum { FUEL_PER_BYTE = 256, SPARE_CHOICES = 4096 };

bool llm_set_holds(const llm_regex *regex, const llm_unicode *unicode, const llm_char_set *set,
                   uint32_t code) {
    uint64_t properties = llm_properties(unicode, code);
    bool found = (properties & set->has) || (~properties & set->lacks);
    for (uint32_t i = 0; i < set->range_count && !found; i++) {
        const llm_code_range *range = &regex->ranges.items[set->first_range + i];
        found = code >= range->first && code <= range->last;
    }
    return found != set->negated;
}

/* Passes one character of the set. */
static inline bool pass(const llm_search *s, const llm_char_set *set, const char **at) {
    if (*at == s->text.end)
        return false;
    const char *after = *at;
    uint32_t code = llm_next(&after, s->text.end);
    bool holds = code < 0x80 ? set->ascii[code >> 6] >> (code & 63) & 1
                             : llm_set_holds(s->regex, s->unicode, set, code);
    if (holds)
        *at = after;
    return holds;
}

static bool cannot_start(const llm_search *s, const llm_instruction *in, const char *at) {
    return in->op == LLM_REGEX_SET && in->least > 0 && !pass(s, &in->set, &at);
}

static void keep_choice(llm_search *s, llm_fork choice) {
    if (s->choices->count > llm_length(s->text) + SPARE_CHOICES) {
        s->fuel = 0;
    } else if (!TWI_PUSH(*s->choices, choice)) {
        s->status = TNW_ERROR_MEMORY;
        s->fuel = 0;
    }
}

static bool pass_repeat(llm_search *s, const llm_instruction *in, const char **at) {
    uint32_t count = 0;
    while (count < in->least && pass(s, &in->set, at))
        count++;
    const char *least = *at;
    while (count >= in->least && count < in->most && pass(s, &in->set, at))
        count++;
    s->fuel -= count;
    if (*at != least && !in->possessive && in[1].op != LLM_REGEX_MATCH) {
        const char *shorter = *at;
        llm_previous(least, &shorter);
        keep_choice(s, (llm_fork){in + 1, shorter, least});
    }
    return count >= in->least;
}

static bool is_at_anchor(const llm_search *s, char anchor, const char *at) {
    bool at_start = at == s->text.start, at_end = at == s->text.end;
    if (anchor == 'A' || anchor == '^')
        return at_start || (anchor == '^' && at[-1] == '\n' && !at_end);
    if (anchor == 'z' || anchor == '$')
        return at_end || (anchor == '$' && *at == '\n');
    const char *back = at;
    uint64_t before = at_start ? 0 : llm_properties(s->unicode, llm_previous(s->text.start, &back));
    uint64_t after = at_end ? 0 : llm_properties(s->unicode, llm_next(&at, s->text.end));
    return ((before ^ after) & LLM_REGEX_WORD ? 'b' : 'B') == anchor;
}

static void take_choice(llm_forks *choices, const llm_instruction **in, const char **at) {
    llm_fork *choice = &choices->items[choices->count - 1];
    *in = choice->next;
    *at = choice->at;
    if (choice->at == choice->least)
        choices->count--;
    else
        llm_previous(choice->least, &choice->at);
}

/* Where the match that starts here ends, or NULL. */
static const char *run(llm_search *s, const llm_instruction *in, const char *at) {
    size_t base = s->choices->count;
    while (in->op != LLM_REGEX_MATCH && --s->fuel > 0) {
        bool holds = true;
        if (in->op == LLM_REGEX_SET)
            holds = pass_repeat(s, in, &at);
        else if (in->op == LLM_REGEX_ANCHOR)
            holds = is_at_anchor(s, in->anchor, at);
        else if (in->op == LLM_REGEX_AHEAD)
            holds = (run(s, in + 1, at) != NULL) != in->negated;

        if (in->op == LLM_REGEX_FORK && !cannot_start(s, in + 1, at)) {
            keep_choice(s, (llm_fork){in + in->jump, at, at});
            in++;
        } else if (holds) {
            in += in->jump;
        } else if (s->choices->count > base) {
            take_choice(s->choices, &in, &at);
        } else {
            return NULL;
        }
    }
    s->choices->count = base;
    return s->fuel > 0 ? at : NULL;
}

llm_search llm_search_start(const llm_regex *regex, const llm_unicode *unicode, llm_slice text,
                            llm_forks *choices) {
    int64_t fuel =
        ((int64_t)llm_length(text) + 16) * (FUEL_PER_BYTE + (int64_t)regex->program.count);
    return (llm_search){regex, unicode, choices, text, NULL, fuel, TNW_OK};
}

bool llm_search_next(llm_search *s, llm_slice *match) {
    const llm_instruction *first = s->regex->program.items;
    for (const char *at = s->last_end ? s->last_end : s->text.start;; llm_next(&at, s->text.end)) {
        const char *end = cannot_start(s, first, at) ? NULL : run(s, first, at);
        if (end && end != s->last_end) {
            *match = (llm_slice){at, end};
            s->last_end = end;
            return true;
        }
        if (s->fuel <= 0 && s->status == TNW_OK)
            s->status = TNW_ERROR_UNSUPPORTED;
        if (s->fuel <= 0 || at == s->text.end)
            return false;
    }
}
