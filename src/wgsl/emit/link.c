/* Pulls into a shader only the library items that it needs, which keeps compiling quick. */
#include "wgsl/emit/writer.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

extern const char twi_wgsl_library[];

/* An item starts a line with "fn name" or "const name", and runs to the next one. */
typedef struct item {
    const char *text, *name;
    size_t length, name_length;
} item;

typedef TWI_VECTOR(item) item_list;

static size_t word_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static bool list_items(item_list *list) {
    if (!TWI_RESERVE(*list, 256))
        return false;
    for (const char *line = twi_wgsl_library; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] != '\0';
        if (!strncmp(line, "fn ", 3) || !strncmp(line, "const ", 6)) {
            const char *name = strchr(line, ' ') + 1;
            if (!TWI_PUSH(*list, ((item){line, name, 0, word_length(name)})))
                return false;
        }
        if (list->count)
            list->items[list->count - 1].length += length;
        line += length;
    }
    return true;
}

void twi_link_library(twi_text *text) {
    item_list list = {0};
    text->failed |= !list_items(&list);
    item *items = list.items;
    size_t count = list.count;
    /* Most words can be no item's name, as none has their first letter and their length. */
    uint32_t lengths[256] = {0};
    for (size_t i = 0; i < count; i++)
        lengths[(unsigned char)*items[i].name] |= 1u << items[i].name_length % 32;
    /* The text grows as it is read, so what an item names is found too. */
    for (size_t at = 0; !text->failed && at < text->length;) {
        size_t length = word_length(text->chars + at);
        bool may_match = lengths[(unsigned char)text->chars[at]] >> length % 32 & 1;
        for (size_t i = 0; i < count && may_match; i++)
            if (items[i].name_length == length &&
                !memcmp(items[i].name, text->chars + at, length)) {
                twi_text_append(text, items[i].text, items[i].length);
                items[i] = items[--count];
                break;
            }
        at += length + 1;
    }
    free(items);
}
