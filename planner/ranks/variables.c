#include "planner/ranks/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/request/gpus.h"

const char *rf_entry_value(const char *entry, const char *name)
{
    size_t length = strlen(name);

    return entry && strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1
                                                                              : NULL;
}

const char *rf_environment_value(char *const *environment, const char *name)
{
    const char *value = NULL;

    for (char *const *entry = environment; !value && entry && *entry; entry++)
        value = rf_entry_value(*entry, name);
    return value;
}

const char *rf_variables_inherited(const struct rf_variables *variables, const char *name)
{
    return rf_environment_value(variables->inherited, name);
}

uint32_t rf_variables_visible_gpus(const struct rf_variables *variables)
{
    const char *ids = NULL;

    for (const char *const *name = rf_visible_gpu_variables; *name && !ids; name++)
        ids = rf_variables_inherited(variables, *name);
    return rf_visible_gpu_count(ids);
}

char **rf_variables_result(const struct rf_variables *variables)
{
    size_t count = 0, room;
    char **entries, *text;

    while (variables->inherited[count])
        count++;
    room = count + variables->count + 1;
    entries = malloc(room * sizeof(char *) + variables->stored);
    if (!entries)
        return NULL;
    memcpy(entries, variables->inherited, count * sizeof(char *));
    text = (char *)(entries + room);
    for (size_t change = 0; change < variables->count; change++) {
        const char *name = variables->changes[change].name,
                   *value = variables->changes[change].value;

        for (size_t i = count; i-- > 0;)
            if (rf_entry_value(entries[i], name))
                entries[i] = entries[--count];
        if (value) {
            entries[count++] = text;
            text = stpcpy(stpcpy(stpcpy(text, name), "="), value) + 1;
        }
    }
    entries[count] = NULL;
    return entries;
}

static void add_change(struct rf_variables *variables, const char *name, const char *value)
{
    char *copy = variables->store + variables->stored;

    if (variables->count == RF_COUNT_OF(variables->changes) ||
        !rf_span_copy(rf_span_of(name), copy, sizeof(variables->store) - variables->stored))
        return;
    variables->stored += strlen(name) + 1;
    variables->changes[variables->count].name = copy;
    variables->changes[variables->count++].value = value;
}

void rf_variables_set(struct rf_variables *variables, const char *name, const char *format, ...)
{
    char *value = variables->store + variables->stored;
    size_t room = sizeof(variables->store) - variables->stored, length;
    va_list arguments;

    va_start(arguments, format);
    length = (size_t)vsnprintf(value, room, format, arguments);
    va_end(arguments);
    if (length < room) {
        variables->stored += length + 1;
        add_change(variables, name, value);
    }
}

void rf_variables_unset(struct rf_variables *variables, const char *name)
{
    if (rf_variables_inherited(variables, name))
        add_change(variables, name, NULL);
}

void rf_variables_drop(struct rf_variables *variables, const char *name)
{
    add_change(variables, name, NULL);
}

void rf_variables_export(struct rf_variables *variables, const char *name, const char *value)
{
    struct rf_text list = {variables->exported, sizeof(variables->exported),
                           strlen(variables->exported), false};

    rf_variables_set(variables, name, "%s", value);
    /* With ':' for '=', `env | grep RANK=` finds RANK alone. */
    rf_text_add(&list, "%s%s:%s", list.length ? "," : "", name, value);
}

void rf_variables_export_count(struct rf_variables *variables, const char *name, uint64_t value)
{
    rf_variables_export(variables, name, rf_message_of("%llu", (unsigned long long)value).text);
}

void rf_variables_seal(struct rf_variables *variables)
{
    rf_variables_set(variables, RF_EXPORTED_VARIABLE, "%s", variables->exported);
}

void rf_variables_withdraw(struct rf_variables *variables)
{
    struct rf_span rest = rf_span_of(rf_variables_inherited(variables, RF_EXPORTED_VARIABLE));
    struct rf_span value, name_span;

    rf_variables_unset(variables, RF_EXPORTED_VARIABLE);
    while (rf_span_next(&rest, ",", &value)) {
        const char *current;
        char name[64];

        if (!rf_span_next(&value, ":", &name_span) || !rf_span_copy(name_span, name, sizeof(name)))
            continue;
        current = rf_variables_inherited(variables, name);
        value = rf_span_of(value.at); /* it may hold commas of its own */
        if (current && value.at && rf_span_skip(&value, current) &&
            (!value.length || value.at[0] == ','))
            add_change(variables, name, NULL);
    }
    rf_variables_unset(variables, RF_GUARD_VARIABLE);
    rf_variables_unset(variables, RF_CPUS_VARIABLE);
}

bool rf_variables_have_our_prolog(const struct rf_variables *variables)
{
    const char *path = rf_variables_inherited(variables, RF_PROLOG_VARIABLE);

    return path && strcmp(basename(path), "rankfit") == 0;
}

void rf_variables_withdraw_prolog(struct rf_variables *variables)
{
    if (rf_variables_have_our_prolog(variables))
        rf_variables_unset(variables, RF_PROLOG_VARIABLE);
}
