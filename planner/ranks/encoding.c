#include "planner/ranks/encoding.h"

#include <string.h>

#define PLAN_TAG "rankfit:1;"
#define LAUNCH_TAG "rankfit-launch:1;"
#define WATCH_TAG "rankfit-watch:1"

/* A uint32_t of some struct. One at its `absent` value is left out. */
struct field {
    const char *key;
    size_t offset;
    uint32_t absent;
    uint32_t smallest;
    uint32_t largest;
};

#define TRAINING(name) offsetof(struct rf_training, name)
#define PLAN(name) offsetof(struct rf_plan, name)
#define LAUNCH(name) offsetof(struct rf_launch, name)
#define WATCH(name) offsetof(struct rf_monitor_settings, name)

static const struct field training_fields[] = {
    {"workers", TRAINING(workers), RF_UNSET, 0, RF_MAX_WORKERS},
    {"rank_cpus", TRAINING(rank_cpus), 0, 0, RF_MAX_RANK_CPUS},
    {"worker_cpus", TRAINING(worker_cpus), 1, 1, RF_MAX_THREADS_PER_CORE},
    {"global_batch", TRAINING(global_batch), 0, 0, RF_MAX_BATCH},
    {"micro_batch", TRAINING(micro_batch), 0, 0, RF_MAX_BATCH},
    {"tensor_parallel", TRAINING(tensor_parallel), 1, 1, RF_MAX_RANKS},
    {"pipeline_parallel", TRAINING(pipeline_parallel), 1, 1, RF_MAX_RANKS},
    {"no_variables", TRAINING(no_variables), 0, 0, 1},
    {"report", TRAINING(report), RF_UNSET, 0, RF_UNSET},
    {0},
};

static const struct field plan_fields[] = {
    {"search", PLAN(request.is_search), 0, 0, 1},
    {"keeps_tasks", PLAN(keeps_tasks), 0, 0, 1},
    {"own_cpus_per_task", PLAN(own_cpus_per_task), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"cpu_multiplier", PLAN(cpu_multiplier), 1, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_gpu", PLAN(cpus_per_gpu), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"cpus_before", PLAN(cpus_before), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"nodes", PLAN(layout.grid.nodes), 0, 1, RF_MAX_RANKS},
    {"gpus_per_node", PLAN(layout.grid.gpus_per_node), 0, 1, RF_MAX_GPUS_PER_NODE},
    {"widest", PLAN(layout.grid.widest), 0, 0, RF_MAX_GPUS_PER_NODE},
    {"tasks_per_node", PLAN(layout.tasks_per_node), 0, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_task", PLAN(cpus_per_task), 0, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_core", PLAN(cpus_per_core), 1, 1, RF_MAX_THREADS_PER_CORE},
    {"loader", PLAN(cpus.loader), 0, 0, UINT32_MAX},
    {"ranks", PLAN(cpus.ranks), 0, 0, UINT32_MAX},
    {"overhead", PLAN(cpus.overhead), 0, 0, UINT32_MAX},
    {"rounding", PLAN(cpus.rounding), 0, 0, UINT32_MAX},
    {"kept", PLAN(cpus.kept), 0, 0, UINT32_MAX},
    {"shortfall", PLAN(cpus.shortfall), 0, 0, UINT32_MAX},
    {"total", PLAN(cpus.total), 0, 1, UINT32_MAX},
    {"first_port", PLAN(ports.first), RF_DEFAULT_FIRST_PORT, 1024, UINT16_MAX},
    {"last_port", PLAN(ports.last), RF_DEFAULT_LAST_PORT, 1024, UINT16_MAX},
    {0},
};

static const struct field launch_fields[] = {
    {"world", LAUNCH(world), 0, 0, RF_MAX_WORLDS - 1},
    {"world_size", LAUNCH(world_size), 0, 1, RF_MAX_RANKS},
    {"nodes", LAUNCH(nodes), 0, 1, RF_MAX_RANKS},
    {"for_launcher", LAUNCH(for_launcher), 0, 0, 1},
    {"bind", LAUNCH(bind), 0, 0, 1},
    {"only_world", LAUNCH(only_world), 0, 0, 1},
    {"port", LAUNCH(port), 0, 1, UINT16_MAX},
    {0},
};

static const struct field watch_fields[] = {
    {"role", WATCH(role), 0, 0, RF_ROLE_SCRIPT},
    {"report", WATCH(report), 0, 0, RF_UNSET},
    {"has_folder", WATCH(has_folder), 0, 0, 1},
    {"rank", WATCH(rank), 0, 0, RF_UNSET},
    {"local_rank", WATCH(local_rank), 0, 0, RF_UNSET},
    {"local_count", WATCH(local_count), 1, 0, RF_UNSET},
    {"loads", WATCH(loads), 1, 0, 1},
    {"step", WATCH(step), 0, 0, RF_UNSET},
    {"start", WATCH(start), RF_UNSET, 0, RF_UNSET},
    {"memory", WATCH(memory), RF_UNSET, 0, RF_UNSET},
    {"workers", WATCH(workers), RF_UNSET, 0, RF_UNSET},
    {"rank_cpus", WATCH(rank_cpus), RF_UNSET, 0, RF_UNSET},
    {"planned_cpus", WATCH(planned_cpus), RF_UNSET, 0, RF_UNSET},
    {"shortfall", WATCH(shortfall), RF_UNSET, 0, RF_UNSET},
    {"planned_gpus", WATCH(planned_gpus), RF_UNSET, 0, RF_UNSET},
    {0},
};

static void write_fields(const struct field *fields, const void *record, struct rf_text *text)
{
    for (const struct field *field = fields; field->key; field++) {
        uint32_t value;

        memcpy(&value, (const char *)record + field->offset, sizeof(value));
        if (value != field->absent)
            rf_text_add(text, ";%s=%u", field->key, value);
    }
}

static bool find_value(struct rf_span pairs, const char *key, struct rf_span *value)
{
    while (rf_span_next(&pairs, ";", value))
        if (rf_span_skip(value, key) && rf_span_skip(value, "="))
            return true;
    return false;
}

static bool read_fields(const struct field *fields, struct rf_span pairs, void *record)
{
    for (const struct field *field = fields; field->key; field++) {
        uint32_t value = field->absent;
        struct rf_span text;

        if (find_value(pairs, field->key, &text) && !rf_span_to_count(text, UINT32_MAX, &value))
            return false;
        if (value < field->smallest || value > field->largest)
            return false;
        memcpy((char *)record + field->offset, &value, sizeof(value));
    }
    return true;
}

static bool read_text(struct rf_span pairs, const char *key, char *buffer, size_t size)
{
    struct rf_span value;

    return find_value(pairs, key, &value) && rf_span_copy(value, buffer, size);
}

static bool find_last_word(const char *text, const char *tag, struct rf_span *pairs)
{
    struct rf_span rest = rf_span_of(text), word;
    bool found = false;

    while (rf_span_next(&rest, " \n", &word)) {
        if (rf_span_skip(&word, tag)) {
            *pairs = word;
            found = true;
        }
    }
    return found;
}

void rf_plan_encode(const struct rf_plan *plan, struct rf_text *text)
{
    rf_text_add(text, PLAN_TAG "worlds=");
    rf_request_write_worlds(&plan->request, ',', text);
    write_fields(training_fields, &plan->request.training, text);
    write_fields(plan_fields, plan, text);
}

static bool lies_evenly(uint32_t world_size, uint32_t nodes)
{
    return world_size % nodes == 0 && world_size / nodes <= RF_MAX_GPUS_PER_NODE;
}

bool rf_plan_decode(const char *text, struct rf_plan *plan)
{
    struct rf_request *request = &plan->request;
    struct rf_span pairs, worlds;
    struct rf_message unused;

    rf_request_init(request);
    return find_last_word(text, PLAN_TAG, &pairs) && find_value(pairs, "worlds", &worlds) &&
           rf_request_set_worlds(request, worlds, &unused) &&
           read_fields(training_fields, pairs, &request->training) &&
           read_fields(plan_fields, pairs, plan) && plan->ports.first < plan->ports.last &&
           rf_request_check(request, &unused) &&
           (request->world_count > 1 || plan->keeps_tasks ||
            lies_evenly(request->world_sizes[0], plan->layout.grid.nodes));
}

void rf_launch_encode(const struct rf_launch *launch, struct rf_text *text)
{
    rf_text_add(text, LAUNCH_TAG "address=%s;run_id=%s", launch->address, launch->run_id);
    write_fields(training_fields, &launch->training, text);
    write_fields(launch_fields, launch, text);
}

bool rf_launch_decode(const char *text, struct rf_launch *launch)
{
    struct rf_request request;
    struct rf_message unused;
    struct rf_span pairs;

    if (!find_last_word(text, LAUNCH_TAG, &pairs) ||
        !read_text(pairs, "address", launch->address, sizeof(launch->address)) ||
        !read_text(pairs, "run_id", launch->run_id, sizeof(launch->run_id)) ||
        !read_fields(training_fields, pairs, &launch->training) ||
        !read_fields(launch_fields, pairs, launch))
        return false;
    request.training = launch->training;
    request.world_count = 1;
    request.world_sizes[0] = launch->world_size;
    return lies_evenly(launch->world_size, launch->nodes) && rf_request_check(&request, &unused);
}

void rf_watch_encode(const struct rf_monitor_settings *watch, struct rf_text *text)
{
    rf_text_add(text, WATCH_TAG);
    write_fields(watch_fields, watch, text);
}

bool rf_watch_decode(const char *text, struct rf_monitor_settings *watch)
{
    struct rf_span pairs;

    return find_last_word(text, WATCH_TAG, &pairs) && read_fields(watch_fields, pairs, watch);
}
