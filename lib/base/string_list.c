#include "lib/base/string_list.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

char *rf_strings_add(struct rf_strings *list, char *owned)
{
    list->items = reallocarray(list->items, list->count + 2, sizeof(char *));
    if (!list->items)
        rf_out_of_memory();
    list->items[list->count++] = owned;
    list->items[list->count] = NULL;
    return owned;
}

void rf_strings_add_copy(struct rf_strings *list, const char *word)
{
    rf_strings_add(list, rf_format("%s", word));
}

void rf_strings_add_all(struct rf_strings *list, const struct rf_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        rf_strings_add_copy(list, more->items[i]);
}

void rf_strings_add_list(struct rf_strings *list, const char *const *more)
{
    for (; *more; more++)
        rf_strings_add_copy(list, *more);
}

void rf_strings_clear(struct rf_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct rf_strings){0};
}

static bool is_blank(char letter)
{
    return letter && strchr(" \t\r\n", letter);
}

/* Copies one word without its quotes, and returns where it ends; NULL if a quote stays open. */
static const char *unquote(const char *at, char *word)
{
    char quote = 0;

    for (; *at && (quote || !is_blank(*at)); at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (*at == '\\' && at[1] == '\n' && quote != '\'')
            at++;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
            *word++ = *++at;
        else
            *word++ = *at;
    }
    *word = '\0';
    return quote ? NULL : at;
}

/* Such as && and 2>&1, or >log. */
static bool is_operator(struct rf_span word)
{
    return word.at[strspn(word.at, "&12")] == '>' ||
           (strspn(word.at, "&|;<>12") >= word.length && strcspn(word.at, "&|;<>") < word.length);
}

bool rf_strings_split(struct rf_strings *list, const char *line, struct rf_message *error)
{
    char *word = rf_allocate(strlen(line) + 1, 1);
    bool sound = true;

    for (const char *at = line, *end; sound && *at; at = end) {
        end = at + 1;
        /* A backslash joins lines, also once YAML has folded them. */
        if (is_blank(*at) || (*at == '\\' && (is_blank(at[1]) || !at[1])))
            continue;
        if (*at == '#' && is_blank(at[1])) { /* YAML leaves comments in a | block */
            end = at + strcspn(at, "\n");
            continue;
        }
        end = unquote(at, word);
        if (!end)
            sound = RF_FAIL(error, "a quote is never closed; close it, or give a list of words");
        else if (list->count >= RF_MOST_WORDS)
            sound =
                RF_FAIL(error, "there are more than %d words; put them into a file", RF_MOST_WORDS);
        else if (is_operator((struct rf_span){at, (size_t)(end - at)}))
            sound = RF_FAIL(error,
                            "no shell reads this, so '%.10s' would be an argument; quote it, or "
                            "put the command into a script",
                            word);
        else
            rf_strings_add_copy(list, word);
    }
    free(word);
    return sound;
}
