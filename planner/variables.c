#include "planner/variables.h"

#include <stdio.h>
#include <string.h>

#include "planner/arithmetic.h"

void rf_variables_init(struct rf_variables *variables, char *const *inherited)
{
    variables->inherited = inherited;
    variables->count = variables->stored = variables->exported_length = 0;
    variables->exported[0] = '\0';
}

const char *rf_variables_inherited(const struct rf_variables *variables, const char *name)
{
    size_t length = strlen(name);

    for (char *const *entry = variables->inherited; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static const char *store(struct rf_variables *variables, struct rf_span text)
{
    char *copy = variables->store + variables->stored;

    if (!rf_span_copy(text, copy, sizeof(variables->store) - variables->stored))
        return NULL;
    variables->stored += text.length + 1;
    return copy;
}

static void add_change(struct rf_variables *variables, const char *name, const char *value)
{
    name = store(variables, rf_span_of(name));
    if (name && variables->count < RF_COUNT_OF(variables->changes)) {
        variables->changes[variables->count].name = name;
        variables->changes[variables->count++].value = value;
    }
}

void rf_variables_set(struct rf_variables *variables, const char *name, struct rf_span value)
{
    const char *copy = store(variables, value);

    if (copy)
        add_change(variables, name, copy);
}

struct digits {
    char text[24];
};

static struct digits digits_of(uint64_t value)
{
    struct digits digits;

    snprintf(digits.text, sizeof(digits.text), "%llu", (unsigned long long)value);
    return digits;
}

void rf_variables_set_count(struct rf_variables *variables, const char *name, uint64_t value)
{
    struct digits digits = digits_of(value);

    rf_variables_set(variables, name, rf_span_of(digits.text));
}

void rf_variables_unset(struct rf_variables *variables, const char *name)
{
    if (rf_variables_inherited(variables, name))
        add_change(variables, name, NULL);
}

void rf_variables_export(struct rf_variables *variables, const char *name, const char *value)
{
    struct rf_text list = {variables->exported, sizeof(variables->exported),
                           variables->exported_length, false};

    rf_variables_set(variables, name, rf_span_of(value));
    /* With ':' for '=', `env | grep RANK=` finds RANK alone. */
    rf_text_add(&list, "%s%s:%s", list.length ? "," : "", name, value);
    variables->exported_length = list.length;
}

void rf_variables_export_count(struct rf_variables *variables, const char *name, uint64_t value)
{
    struct digits digits = digits_of(value);

    rf_variables_export(variables, name, digits.text);
}

void rf_variables_seal(struct rf_variables *variables)
{
    rf_variables_set(variables, RF_EXPORTED_VARIABLE, rf_span_of(variables->exported));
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
}
