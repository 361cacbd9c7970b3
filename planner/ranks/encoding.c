#include "planner/ranks/encoding.h"

#define PLAN(name) offsetof(struct rf_plan, name)
#define LAUNCH(name) offsetof(struct rf_launch, name)
#define TRAINING(name) offsetof(struct rf_training, name)

/* The members that have no option of their own. */
static const struct rf_count_field training_fields[] = {
    {"worker_cpus", TRAINING(worker_cpus), 1, 1, RF_MAX_THREADS_PER_CORE},
    {"origin", TRAINING(origin), RF_ORIGIN_DEFAULT, 0, RF_ORIGIN_AUTO},
    {"neighbours", TRAINING(neighbours), 0, 0, RF_MAX_PER_GPU - 1},
    {0},
};

static const struct rf_count_field plan_fields[] = {
    {"search", PLAN(request.is_search), 0, 0, 1},
    {"keeps_tasks", PLAN(keeps_tasks), 0, 0, 1},
    {"own_cpus_per_task", PLAN(own_cpus_per_task), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"cpu_multiplier", PLAN(cpu_multiplier), 1, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_gpu", PLAN(cpus_per_gpu), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"cpus_before", PLAN(cpus_before), 0, 0, RF_MAX_CPUS_PER_NODE},
    {"nodes", PLAN(layout.grid.nodes), RF_REQUIRED, 1, RF_MAX_RANKS},
    {"gpus_per_node", PLAN(layout.grid.gpus_per_node), RF_REQUIRED, 1, RF_MAX_GPUS_PER_NODE},
    {"widest", PLAN(layout.grid.widest), 0, 0, RF_MAX_GPUS_PER_NODE},
    {"tasks_per_node", PLAN(layout.tasks_per_node), RF_REQUIRED, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_task", PLAN(cpus_per_task), RF_REQUIRED, 1, RF_MAX_CPUS_PER_NODE},
    {"cpus_per_core", PLAN(cpus_per_core), 1, 1, RF_MAX_THREADS_PER_CORE},
    {"loader", PLAN(cpus.loader), 0, 0, UINT32_MAX},
    {"ranks", PLAN(cpus.ranks), 0, 0, UINT32_MAX},
    {"overhead", PLAN(cpus.overhead), 0, 0, UINT32_MAX},
    {"rounding", PLAN(cpus.rounding), 0, 0, UINT32_MAX},
    {"kept", PLAN(cpus.kept), 0, 0, UINT32_MAX},
    {"shortfall", PLAN(cpus.shortfall), 0, 0, UINT32_MAX},
    {"total", PLAN(cpus.total), RF_REQUIRED, 1, UINT32_MAX},
    {"first_port", PLAN(ports.first), RF_DEFAULT_FIRST_PORT, 1024, UINT16_MAX},
    {"last_port", PLAN(ports.last), RF_DEFAULT_LAST_PORT, 1024, UINT16_MAX},
    {0},
};

static const struct rf_count_field launch_fields[] = {
    {"world", LAUNCH(world), 0, 0, RF_MAX_WORLDS - 1},
    {"world_size", LAUNCH(world_size), RF_REQUIRED, 1, RF_MAX_RANKS},
    {"nodes", LAUNCH(nodes), RF_REQUIRED, 1, RF_MAX_RANKS},
    {"for_launcher", LAUNCH(for_launcher), 0, 0, 1},
    {"bind", LAUNCH(bind), 0, 0, 1},
    {"only_world", LAUNCH(only_world), 0, 0, 1},
    {"port", LAUNCH(port), RF_REQUIRED, 1, UINT16_MAX},
    {0},
};

static const struct rf_text_field launch_texts[] = {
    {"address", LAUNCH(address), RF_HOST_SIZE},
    {"run_id", LAUNCH(run_id), sizeof(((struct rf_launch *)0)->run_id)},
    {0},
};

#define PLAN_TAG "rankfit:1"

static const struct rf_format plan_format = {PLAN_TAG, plan_fields, NULL};
static const struct rf_format launch_format = {"rankfit-launch:1", launch_fields, launch_texts};

static void write_training(const struct rf_training *training, struct rf_text *text)
{
    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (rf_options[i].field.key)
            rf_field_write(&rf_options[i].field, training, text);
    for (const struct rf_count_field *field = training_fields; field->key; field++)
        rf_field_write(field, training, text);
}

static bool read_training(struct rf_span pairs, struct rf_training *training)
{
    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (rf_options[i].field.key && !rf_field_read(&rf_options[i].field, pairs, training))
            return false;
    for (const struct rf_count_field *field = training_fields; field->key; field++)
        if (!rf_field_read(field, pairs, training))
            return false;
    return training->workers != RF_UNSET;
}

void rf_plan_encode(const struct rf_plan *plan, struct rf_text *text)
{
    rf_text_add(text, PLAN_TAG ";worlds=");
    rf_request_write_worlds(&plan->request, ',', text);
    write_training(&plan->request.training, text);
    for (const struct rf_count_field *field = plan_fields; field->key; field++)
        rf_field_write(field, plan, text);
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
    return rf_find_word(text, PLAN_TAG, &pairs) && rf_find_value(pairs, "worlds", &worlds) &&
           rf_request_set_worlds(request, worlds, &unused) &&
           read_training(pairs, &request->training) && rf_decode(&plan_format, text, plan) &&
           plan->ports.first < plan->ports.last && rf_request_check(request, &unused) &&
           (request->world_count > 1 || plan->keeps_tasks ||
            lies_evenly(request->world_sizes[0], plan->layout.grid.nodes));
}

void rf_launch_encode(const struct rf_launch *launch, struct rf_text *text)
{
    rf_encode(&launch_format, launch, text);
    write_training(&launch->training, text);
}

bool rf_launch_decode(const char *text, struct rf_launch *launch)
{
    struct rf_span pairs;

    return rf_find_word(text, launch_format.tag, &pairs) &&
           rf_decode(&launch_format, text, launch) && read_training(pairs, &launch->training) &&
           lies_evenly(launch->world_size, launch->nodes) &&
           rf_training_suits(&launch->training, launch->world_size);
}
