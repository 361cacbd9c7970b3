#include "lib/search/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/base/json_values.h"
#include "lib/base/path.h"
#include "lib/search/order.h"

#define STATE_FILE "%s/state.json"
#define DEFINITION_FILE "%s/state.yaml"

enum {
    FORMAT_VERSION = 1,
    LARGEST_STATE = 1 << 30
};

const char *const rf_search_statuses[] = {"running",  "interrupted", "complete", "partial",
                                          "doubtful", "failed",      NULL};
const char *const rf_faults[] = {"",           "memory",  "diverged", "no_metric",
                                 "gpu_memory", "not_own", NULL};
static const char *const attempt_statuses[] = {"absent", "waiting", "running",
                                               "done",   "failed",  NULL};

/* A member of a struct under its key. Numbers that are 0, NULL texts and empty choices are left
 * out. */
struct member {
    const char *key;
    enum {
        COUNT,
        NUMBER,
        TEXT,
        CHOICE,
        EXECUTOR
    } type;
    size_t offset;
    const char *const *choices;
};

#define OF_SEARCH(name, type) #name, type, offsetof(struct rf_search, name)
#define OF_ATTEMPT(name, type) #name, type, offsetof(struct rf_attempt, name)

static const struct member search_members[] = {
    {OF_SEARCH(id, TEXT), NULL},
    {OF_SEARCH(name, TEXT), NULL},
    {OF_SEARCH(directory, TEXT), NULL},
    {OF_SEARCH(status, CHOICE), rf_search_statuses},
    {OF_SEARCH(rung, COUNT), NULL},
    {OF_SEARCH(prunes, COUNT), NULL},
    {OF_SEARCH(is_check, COUNT), NULL},
    {OF_SEARCH(stop_after, NUMBER), NULL},
    {OF_SEARCH(executor, EXECUTOR), NULL},
    {OF_SEARCH(workers, COUNT), NULL},
    {OF_SEARCH(origin, COUNT), NULL},
    {OF_SEARCH(loader_mode, COUNT), NULL},
    {OF_SEARCH(guard_job, COUNT), NULL},
    {"gpus", COUNT, offsetof(struct rf_search, capacity.gpus), NULL},
    {0},
};

static const struct member attempt_members[] = {
    {OF_ATTEMPT(candidate, COUNT), NULL},
    {OF_ATTEMPT(rung, COUNT), NULL},
    {OF_ATTEMPT(status, CHOICE), attempt_statuses},
    {OF_ATTEMPT(world_size, COUNT), NULL},
    {OF_ATTEMPT(tries, COUNT), NULL},
    {OF_ATTEMPT(paused_try, COUNT), NULL},
    {OF_ATTEMPT(pauses, COUNT), NULL},
    {OF_ATTEMPT(losses, COUNT), NULL},
    {OF_ATTEMPT(crashes, COUNT), NULL},
    {OF_ATTEMPT(alone_size, COUNT), NULL},
    {OF_ATTEMPT(fault, CHOICE), rf_faults},
    {OF_ATTEMPT(is_displaced, COUNT), NULL},
    {OF_ATTEMPT(job_id, COUNT), NULL},
    {OF_ATTEMPT(started, NUMBER), NULL},
    {OF_ATTEMPT(seconds, NUMBER), NULL},
    {OF_ATTEMPT(cold_seconds, NUMBER), NULL},
    {OF_ATTEMPT(metric, NUMBER), NULL},
    {OF_ATTEMPT(reason, TEXT), NULL},
    {OF_ATTEMPT(crash_gpus, TEXT), NULL},
    {0},
};

static json_object *write_members(json_object *object, const struct member *members,
                                  const void *owner)
{
    for (const struct member *member = members; member->key; member++) {
        const void *value = (const char *)owner + member->offset;

        if (member->type == CHOICE && member->choices[*(const uint32_t *)value][0])
            rf_json_add_text(object, member->key, member->choices[*(const uint32_t *)value]);
        else if (member->type == EXECUTOR)
            rf_json_add_text(object, member->key,
                             (*(const struct rf_executor *const *)value)->name);
        else if (member->type == COUNT && *(const uint32_t *)value)
            rf_json_add_count(object, member->key, *(const uint32_t *)value);
        else if (member->type == NUMBER && *(const double *)value != 0)
            rf_json_add_number(object, member->key, *(const double *)value);
        else if (member->type == TEXT && *(char *const *)value)
            rf_json_add_text(object, member->key, *(char *const *)value);
    }
    return object;
}

static bool read_member(json_object *object, const struct member *member, void *value)
{
    const char *text = rf_json_text(object, member->key);
    bool absent = !json_object_object_get(object, member->key);
    double number = absent ? 0 : rf_json_number(object, member->key);
    uint32_t *count = value, index;

    switch (member->type) {
    case CHOICE:
        for (*count = 0; member->choices[*count]; ++*count)
            if (strcmp(text ? text : "", member->choices[*count]) == 0)
                return true;
        return false;
    case EXECUTOR:
        if (!rf_span_to_choice(rf_span_of(text), rf_executor_names, &index))
            return false;
        *(const struct rf_executor **)value = rf_executors[index];
        return true;
    case COUNT:
        *count = number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
        return *count == number;
    case NUMBER:
        *(double *)value = number;
        return isfinite(number);
    default:
        free(*(char **)value);
        *(char **)value = text ? rf_format("%s", text) : NULL;
        return text || absent;
    }
}

static bool read_members(json_object *object, const struct member *members, void *owner)
{
    for (const struct member *member = members; member->key; member++)
        if (!read_member(object, member, (char *)owner + member->offset))
            return false;
    return true;
}

size_t rf_search_count(const struct rf_search *search, enum rf_attempt_status status)
{
    size_t count = 0;

    RF_FOR_EACH_ATTEMPT (attempt, search)
        count += attempt->status == status;
    return count;
}

static void clear_attempt(struct rf_attempt *attempt)
{
    free(attempt->reason);
    free(attempt->crash_gpus);
}

void rf_search_redefine(struct rf_search *search, struct rf_definition *definition)
{
    struct rf_search old = *search;
    uint32_t rungs = definition->algorithm.rung_count;

    search->definition = definition;
    search->attempts = rf_allocate(rf_attempt_total(search), sizeof(struct rf_attempt));
    for (uint32_t i = 0; i < rf_attempt_total(search); i++)
        search->attempts[i] = (struct rf_attempt){
            i / rungs, i % rungs, .status = i % rungs ? RF_ATTEMPT_ABSENT : RF_ATTEMPT_WAITING};
    if (!old.definition)
        return;
    RF_FOR_EACH_ATTEMPT (attempt, &old) {
        if (attempt->status == RF_ATTEMPT_ABSENT)
            clear_attempt(attempt);
        else
            *rf_attempt_of(search, attempt->candidate, attempt->rung) = *attempt;
    }
    free(old.attempts);
    rf_definition_destroy(old.definition);
}

struct rf_search *rf_search_create(const char *folder, struct rf_definition *definition)
{
    struct rf_search *search = rf_allocate(1, sizeof(*search));
    unsigned long long random = 0;

    if (getentropy(&random, sizeof(random)) != 0)
        random = (unsigned long long)time(NULL) << 24 | (unsigned)getpid();
    search->folder = rf_format("%s", folder);
    search->id = rf_format("%016llx", random);
    search->name = rf_format("%s", definition->name);
    search->gpu_health = json_object_new_object();
    search->largest_retry = UINT32_MAX;
    rf_search_redefine(search, definition);
    return search;
}

void rf_search_destroy(struct rf_search *search)
{
    if (!search)
        return;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        clear_attempt(attempt);
    json_object_put(search->gpu_health);
    rf_definition_destroy(search->definition);
    free(search->attempts);
    free(search->directory);
    free(search->name);
    free(search->id);
    free(search->folder);
    free(search);
}

bool rf_search_is_in(const char *folder)
{
    return access(rf_path_of(STATE_FILE, folder).text, F_OK) == 0;
}

static bool read_attempts(json_object *attempts, struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    bool sound = json_object_is_type(attempts, json_type_array);

    for (size_t i = 0; sound && i < json_object_array_length(attempts); i++) {
        struct rf_attempt attempt = {0};

        sound = read_members(json_object_array_get_idx(attempts, i), attempt_members, &attempt) &&
                attempt.candidate < definition->candidate_count &&
                attempt.rung < definition->algorithm.rung_count &&
                attempt.status != RF_ATTEMPT_ABSENT && /* which is never stored */
                (attempt.world_size || attempt.status < RF_ATTEMPT_RUNNING);
        if (sound) {
            clear_attempt(rf_attempt_of(search, attempt.candidate, attempt.rung));
            *rf_attempt_of(search, attempt.candidate, attempt.rung) = attempt;
        } else {
            clear_attempt(&attempt);
        }
    }
    return sound;
}

static bool read_sizes(json_object *sizes, struct rf_capacity *capacity)
{
    if (!json_object_is_type(sizes, json_type_array) ||
        json_object_array_length(sizes) > RF_MAX_SIZES)
        return false;
    for (size_t i = 0; i < json_object_array_length(sizes); i++) {
        int64_t size = json_object_get_int64(json_object_array_get_idx(sizes, i));

        if (size < 1 || size > capacity->gpus)
            return false;
        capacity->sizes[capacity->size_count++].world_size = (uint32_t)size;
    }
    return true;
}

static struct rf_search *read_search(const char *folder, json_object *state,
                                     struct rf_message *error)
{
    struct rf_definition *definition =
        rf_definition_read(rf_path_of(DEFINITION_FILE, folder).text, error);
    struct rf_search *search = definition ? rf_search_create(folder, definition) : NULL;
    json_object *health = json_object_object_get(state, "gpu_health");

    if (search && !rf_order_load(folder, definition, error)) {
        rf_search_destroy(search);
        return NULL;
    }
    if (search && json_object_is_type(health, json_type_object)) {
        json_object_put(search->gpu_health);
        search->gpu_health = json_object_get(health);
    }
    if (!search || (read_members(state, search_members, search) && search->id && search->name &&
                    search->directory && search->rung < definition->algorithm.rung_count &&
                    read_sizes(json_object_object_get(state, "world_sizes"), &search->capacity) &&
                    read_attempts(json_object_object_get(state, "legs"), search)))
        return search;
    rf_message_set(
        error,
        STATE_FILE
        " is damaged, or not that of state.yaml beside it; restore both, or use another folder",
        folder);
    rf_search_destroy(search);
    return NULL;
}

struct rf_search *rf_search_load(const char *folder, struct rf_message *error)
{
    struct rf_path path = rf_path_of(STATE_FILE, folder);
    json_object *state = rf_json_load(path.text, LARGEST_STATE, error);
    double version = rf_json_number(state, "version");
    struct rf_search *search = NULL;

    if (version == FORMAT_VERSION)
        search = read_search(folder, state, error);
    else if (version > FORMAT_VERSION)
        rf_message_set(error,
                       "%s has format version %g, and this rankfit reads %d; use a later one",
                       path.text, version, FORMAT_VERSION);
    else
        rf_message_set(error, "%s: %s; restore it, or use another folder", folder,
                       state ? "state.json has no version" : error->text);
    json_object_put(state);
    return search;
}

bool rf_search_save(const struct rf_search *search, struct rf_message *error)
{
    json_object *state = json_object_new_object();
    json_object *attempts = json_object_new_array(), *sizes = json_object_new_array();

    rf_json_add_count(state, "version", FORMAT_VERSION);
    write_members(state, search_members, search);
    for (uint32_t i = 0; i < search->capacity.size_count; i++)
        json_object_array_add(sizes, json_object_new_int64(search->capacity.sizes[i].world_size));
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status != RF_ATTEMPT_ABSENT)
            json_object_array_add(
                attempts, write_members(json_object_new_object(), attempt_members, attempt));
    json_object_object_add(state, "world_sizes", sizes);
    json_object_object_add(state, "gpu_health", json_object_get(search->gpu_health));
    json_object_object_add(state, "legs", attempts);
    return rf_json_save(rf_path_of(STATE_FILE, search->folder).text, state, error);
}

bool rf_search_save_definition(const struct rf_search *search, struct rf_message *error)
{
    /* The order comes first, as it suits the old file too. */
    return rf_order_save(search->folder, search->definition, error) &&
           rf_file_replace(rf_path_of(DEFINITION_FILE, search->folder).text,
                           search->definition->source, search->definition->source_size, error);
}
