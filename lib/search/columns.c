#include "lib/search/columns.h"

#include <ctype.h>
#include <math.h>
#include <regex.h>

#include "lib/base/allocate.h"
#include "lib/search/candidates_file.h"
#include "lib/search/folder.h"

/* What JSON can hold as a number just as it was typed is one. So 010 stays text. */
static void add_typed(json_object *object, const char *key, const char *text)
{
    static regex_t number;
    static bool is_compiled;
    double value = strtod(text, NULL);

    if (!is_compiled && regcomp(&number, "^-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?$",
                                REG_EXTENDED | REG_NOSUB) != 0)
        rf_out_of_memory();
    is_compiled = true;
    json_object_object_add(object, rf_message_of("%s", key).text,
                           isfinite(value) && regexec(&number, text, 0, NULL, 0) == 0
                               ? json_object_new_double_s(value, text)
                               : json_object_new_string(text));
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && word[1] != '.' && !isdigit((unsigned char)word[1]);
}

/* Adds the parameter that begins at `words`, and returns how many it takes. */
static size_t add_argument(json_object *parameters, char *const *words)
{
    const char *equals = strchr(words[0], '=');
    bool has_name = equals || is_flag(words[0]);
    char *name = rf_parameter_name(
        has_name ? rf_message_of("%.*s", (int)strcspn(words[0], "="), words[0]).text : "args");
    struct rf_text value = RF_TEXT(sizeof(struct rf_message));
    size_t count = has_name;

    /* A repeated flag, and one with several values, has them all. */
    if (json_object_object_get(parameters, name))
        rf_text_add(&value, "%s", json_object_get_string(json_object_object_get(parameters, name)));
    if (equals)
        rf_text_add(&value, "%s%s", value.length ? " " : "", equals + 1);
    for (; !equals && words[count] && !is_flag(words[count]) && !strchr(words[count], '='); count++)
        rf_text_add(&value, "%s%s", value.length ? " " : "", words[count]);
    add_typed(parameters, name,
              has_name && !equals && count == 1 ? "true" : rf_message_of("%s", value.data).text);
    free(name);
    return count;
}

json_object *rf_parameters_json(const struct rf_candidate *candidate)
{
    json_object *parameters = json_object_new_object();

    for (size_t i = 0; i < candidate->parameters.count; i += 2)
        add_typed(parameters, candidate->parameters.items[i], candidate->parameters.items[i + 1]);
    for (size_t i = 0; !candidate->parameters.count && i < candidate->args.count;)
        i += add_argument(parameters, candidate->args.items + i);
    return parameters;
}

json_object *rf_metrics_json(const struct rf_search *search, const struct rf_attempt *attempt)
{
    json_object *metrics = json_object_new_object(), *result;
    struct rf_message unused;

    if (attempt->status != RF_ATTEMPT_DONE)
        return metrics;
    rf_json_add_number(metrics, search->definition->metric, attempt->metric);
    result = rf_json_load(rf_try_path(search, attempt, RF_RESULT).text, RF_LARGEST_RESULT, &unused);
    if (!result)
        return metrics;
    json_object_object_del(result, search->definition->metric);
    json_object_object_del(result, "paused");
    json_object_object_del(result, RF_FINAL_TARGET);
    json_object_object_del(result, "global_batch_size");
    json_object_object_foreach(result, key, value)
    {
        struct rf_message name = rf_message_of("%s", key);

        if (json_object_is_type(value, json_type_string))
            add_typed(metrics, key, rf_message_of("%s", json_object_get_string(value)).text);
        else if (json_object_is_type(value, json_type_double))
            rf_json_add_number(metrics, name.text, json_object_get_double(value));
        else if (!json_object_is_type(value, json_type_array) &&
                 !json_object_is_type(value, json_type_object))
            json_object_object_add(metrics, name.text, json_object_get(value));
    }
    json_object_put(result);
    return metrics;
}
