#include "lib/node/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/allocate.h"

struct rf_strings rf_env_copy(char *const *entries)
{
    struct rf_strings copy = {0};

    rf_strings_add_list(&copy, (const char *const *)(entries ? entries : environ));
    return copy;
}

const char *rf_env_get(const struct rf_strings *environment, const char *name)
{
    return rf_environment_value(environment->items, name);
}

void rf_env_unset(struct rf_strings *environment, const char *name)
{
    for (size_t i = environment->count; i-- > 0;) {
        if (rf_entry_value(environment->items[i], name)) {
            free(environment->items[i]);
            environment->items[i] = environment->items[--environment->count];
            environment->items[environment->count] = NULL;
        }
    }
}

void rf_env_set(struct rf_strings *environment, const char *name, const char *format, ...)
{
    va_list arguments;
    char *value;

    va_start(arguments, format);
    if (vasprintf(&value, format, arguments) < 0)
        rf_out_of_memory();
    va_end(arguments);
    rf_env_unset(environment, name);
    rf_strings_add(environment, rf_format("%s=%s", name, value));
    free(value);
}

void rf_env_default(struct rf_strings *environment, const char *name, const char *value)
{
    if (!rf_env_get(environment, name))
        rf_env_set(environment, name, "%s", value);
}

void rf_env_apply(struct rf_strings *environment, void (*decide)(struct rf_variables *variables))
{
    struct rf_variables variables = {.inherited = environment->items};

    decide(&variables);
    for (size_t i = 0; i < variables.count; i++) {
        if (variables.changes[i].value)
            rf_env_set(environment, variables.changes[i].name, "%s", variables.changes[i].value);
        else
            rf_env_unset(environment, variables.changes[i].name);
    }
}
