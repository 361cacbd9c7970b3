#include "planner/request/request.h"

#include <string.h>

static bool parse_workers(struct rf_request *request, struct rf_span value,
                          struct rf_message *error)
{
    request->auto_workers = rf_span_is_any_case(value, "auto");
    request->training.origin = request->auto_workers ? RF_ORIGIN_AUTO : RF_ORIGIN_NUMBER;
    return request->auto_workers ||
           rf_span_to_count(value, RF_MAX_WORKERS, &request->training.workers) ||
           RF_FAIL(error,
                   "--dp-workers=%.*s is not valid; give a whole number from 0 to %d, or auto",
                   RF_SHOWN(value), RF_MAX_WORKERS);
}

static bool parse_search(struct rf_request *request, struct rf_span value, struct rf_message *error)
{
    request->is_search = true;
    return value.length || RF_FAIL(error, "--dp-search is empty; give the search file");
}

#define STORED(member, absent, smallest, largest) \
    .field = {#member, offsetof(struct rf_training, member), absent, smallest, largest}

const struct rf_option rf_options[RF_OPTION_COUNT] = {
    [RF_OPTION_WORLD_SIZES] = {"dp-world-sizes", "N[,N...]",
                               "GPUs of each training that runs at the same time",
                               .parse = rf_request_set_worlds},
    [RF_OPTION_WORKERS] = {"dp-workers", "N|auto",
                           "loader workers per loading rank; auto tunes them in the run",
                           STORED(workers, RF_UNSET, 0, RF_MAX_WORKERS), .parse = parse_workers},
    [RF_OPTION_LOADER] = {"dp-loader", RF_LOADER_CHOICES,
                          "give those to a loader that has some, to any, or to none",
                          STORED(loader_mode, RF_UNSET, 0, RF_LOADER_KEEP), .is_choice = true},
    [RF_OPTION_RANK_CPUS] = {"dp-rank-cpus", "N",
                             "CPUs for each rank's own threads, on top of its workers",
                             STORED(rank_cpus, 0, 0, RF_MAX_RANK_CPUS)},
    [RF_OPTION_GLOBAL_BATCH] = {"dp-global-batch", "N",
                                "samples per optimizer step, over all ranks",
                                STORED(global_batch, 0, 1, RF_MAX_BATCH)},
    [RF_OPTION_MICRO_BATCH] = {"dp-micro-batch", "N", "samples per forward pass on one rank",
                               STORED(micro_batch, 0, 1, RF_MAX_BATCH)},
    [RF_OPTION_TENSOR_PARALLEL] = {"dp-tensor-parallel", "N",
                                   "ranks per tensor group; only the first loads",
                                   STORED(tensor_parallel, 1, 1, RF_MAX_RANKS)},
    [RF_OPTION_PIPELINE_PARALLEL] = {"dp-pipeline-parallel", "N",
                                     "pipeline stages; only the first and last load",
                                     STORED(pipeline_parallel, 1, 1, RF_MAX_RANKS)},
    [RF_OPTION_SEARCH] = {"dp-search", "FILE", "size the job for `rankfit search FILE`",
                          .parse = parse_search},
    [RF_OPTION_ENV] = {"dp-env", "torchrun|none", "rank variables to set (default: torchrun's)",
                       STORED(no_variables, 0, 0, 1), .is_choice = true},
    [RF_OPTION_REPORT] = {"dp-report", RF_REPORT_CHOICES,
                          "measure and print a summary, only measure, or neither",
                          STORED(report, RF_UNSET, 0, RF_UNSET), .is_choice = true},
};

enum rf_option_id rf_option_named(struct rf_span name, char dash)
{
    for (int option = 0; option < RF_OPTION_COUNT; option++) {
        const char *known = rf_options[option].name;
        size_t i = 0;

        while (i < name.length && known[i] && name.at[i] == (known[i] == '-' ? dash : known[i]))
            i++;
        if (i == name.length && !known[i])
            return option;
    }
    return RF_OPTION_COUNT;
}

void rf_request_init(struct rf_request *request)
{
    *request = (struct rf_request){.training.worker_cpus = 1, .learned_from = RF_UNSET};
    for (const struct rf_option *option = rf_options; option < rf_options + RF_OPTION_COUNT;
         option++)
        if (option->field.key)
            *rf_field_in(&option->field, &request->training) = option->field.absent;
    request->training.rank_cpus = RF_UNSET; /* The site has a default, and a stored plan has not. */
}

bool rf_request_set_worlds(struct rf_request *request, struct rf_span sizes,
                           struct rf_message *error)
{
    struct rf_span rest = sizes, item;
    uint32_t ranks = 0;

    request->world_count = 0;
    while (rf_span_next(&rest, ",", &item)) {
        uint32_t size;

        item = rf_span_trim(item);
        if (!rf_span_to_count(item, RF_MAX_RANKS, &size) || size == 0)
            return RF_FAIL(error,
                           "--dp-world-sizes=%.*s: '%.*s' is not a number of GPUs from 1 to %d; "
                           "give one per training, as in --dp-world-sizes=4,4",
                           RF_SHOWN(sizes), RF_SHOWN(item), RF_MAX_RANKS);
        ranks += size;
        if (request->world_count == RF_MAX_WORLDS || ranks > RF_MAX_RANKS)
            return RF_FAIL(error,
                           "--dp-world-sizes goes beyond %d worlds or %d ranks in all; "
                           "split the work into several jobs",
                           RF_MAX_WORLDS, RF_MAX_RANKS);
        request->world_sizes[request->world_count++] = size;
    }
    return true;
}

static bool refuse_choice(const struct rf_option *option, struct rf_span value,
                          struct rf_message *error)
{
    struct rf_span rest = rf_span_of(option->argument), choice;
    struct rf_text list = RF_TEXT(128);

    while (rf_span_next(&rest, "|", &choice))
        rf_text_add(&list, "%s%.*s", !list.length ? "" : rest.at ? ", " : " or ", RF_SHOWN(choice));
    return RF_FAIL(error, "--%s=%.*s is not valid; use %s", option->name, RF_SHOWN(value),
                   list.data);
}

static bool set_option(struct rf_request *request, const struct rf_option *option,
                       struct rf_span value, struct rf_message *error)
{
    const struct rf_count_field *field = &option->field;
    uint32_t *member = rf_field_in(field, &request->training);

    if (value.length > RF_MAX_OPTION_LENGTH)
        return RF_FAIL(error, "the value of --%s is longer than %d characters; shorten it",
                       option->name, RF_MAX_OPTION_LENGTH);
    value = rf_span_trim(value.at ? value : rf_span_of(""));
    if (option->parse)
        return option->parse(request, value, error);
    if (option->is_choice)
        return rf_span_to_choice(value, option->argument, member) ||
               refuse_choice(option, value, error);
    return (rf_span_to_count(value, field->largest, member) && *member >= field->smallest) ||
           RF_FAIL(error, "--%s=%.*s is not valid; give a whole number from %u to %u", option->name,
                   RF_SHOWN(value), field->smallest, field->largest);
}

bool rf_request_set(struct rf_request *request, enum rf_option_id option, const char *value,
                    struct rf_message *error)
{
    struct rf_span text = {value, value ? strnlen(value, RF_MAX_OPTION_LENGTH + 1) : 0};

    return set_option(request, &rf_options[option], text, error);
}

bool rf_request_set_all(struct rf_request *request, const char *const values[RF_OPTION_COUNT],
                        struct rf_message *error)
{
    for (int option = 0; option < RF_OPTION_COUNT; option++)
        if (values[option] && !rf_request_set(request, option, values[option], error))
            return false;
    return true;
}

bool rf_request_spread_search(struct rf_request *request, uint64_t gpus, struct rf_message *error)
{
    if (gpus > RF_MAX_WORLDS)
        return RF_FAIL(
            error, "a search in one job takes at most %d GPUs; use fewer, or the slurm executor",
            RF_MAX_WORLDS);
    for (request->world_count = 0; request->world_count < gpus; request->world_count++)
        request->world_sizes[request->world_count] = 1;
    return true;
}

bool rf_request_set_search(struct rf_request *request, struct rf_search_size size,
                           struct rf_message *error)
{
    struct rf_training *training = &request->training;

    if (request->world_count || training->global_batch || training->micro_batch ||
        rf_training_replica(training) > 1)
        return RF_FAIL(error,
                       "with --dp-search, world and batch sizes are the search file's; leave "
                       "out the options for them and for parallelism");
    if (training->workers == RF_UNSET)
        training->workers = size.workers;
    if (training->origin == RF_ORIGIN_DEFAULT)
        training->origin = size.origin;
    if (training->loader_mode == RF_UNSET)
        training->loader_mode = size.loader_mode;
    training->neighbours = size.neighbours;
    return rf_request_spread_search(request, size.gpus, error);
}

void rf_request_set_learned(struct rf_request *request, struct rf_learned learned)
{
    if (request->auto_workers && learned.workers <= RF_MAX_WORKERS) {
        request->training.workers = learned.workers;
        request->learned_from = learned.job;
    }
}

bool rf_request_inherit(struct rf_request *request, const char *options, struct rf_message *error)
{
    struct rf_span rest = rf_span_of(options), value, name;

    while (rf_span_next(&rest, ";", &value) && rf_span_next(&value, "=", &name)) {
        enum rf_option_id option = rf_option_named(name, '-');

        if (option != RF_OPTION_COUNT && !set_option(request, &rf_options[option], value, error))
            return false;
    }
    return true;
}

/* "96 or 128": the multiples of `step` on either side of `value`. */
static void write_nearest_multiples(uint64_t value, uint64_t step, uint64_t largest,
                                    struct rf_text *text)
{
    unsigned long long below = value - value % step, above = below + step;

    if (below && above <= largest)
        rf_text_add(text, "%llu or %llu", below, above);
    else
        rf_text_add(text, "%llu", below ? below : above);
}

/* Both numbers must be above 0. */
static uint64_t least_common_multiple(uint64_t a, uint64_t b)
{
    uint64_t divisor = b;

    for (uint64_t rest = a % b; rest;) {
        uint64_t next = divisor % rest;

        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

static bool refuse_batch(const struct rf_request *request, uint32_t data_size,
                         struct rf_message *error)
{
    const struct rf_training *training = &request->training;
    uint64_t replica = rf_training_replica(training);
    uint64_t micro = training->micro_batch ? training->micro_batch : 1;
    uint64_t common = data_size;
    struct rf_text text = RF_TEXT(160);

    /* The suggestion has to suit the other worlds too. */
    for (uint32_t i = 0; i < request->world_count && common * micro <= RF_MAX_BATCH; i++)
        common = least_common_multiple(common, request->world_sizes[i] / replica);

    rf_text_add(&text, "%u %srank%s", data_size, replica > 1 ? "data-parallel " : "",
                rf_plural(data_size));
    if (training->micro_batch)
        rf_text_add(&text, " x micro-batch %u", training->micro_batch);
    if (common * micro > RF_MAX_BATCH) {
        rf_text_add(&text, "; use a smaller micro-batch, or worlds of one size");
    } else {
        rf_text_add(&text, "; use --dp-global-batch=");
        write_nearest_multiples(training->global_batch, common * micro, RF_MAX_BATCH, &text);
    }
    return RF_FAIL(error, "global batch %u does not divide into %s", training->global_batch,
                   text.data);
}

static bool refuse_mesh(const struct rf_training *training, uint32_t world_size,
                        struct rf_message *error)
{
    struct rf_text fix = RF_TEXT(64);

    if (rf_training_replica(training) > RF_MAX_RANKS) {
        rf_text_add(&fix, "lower --dp-tensor-parallel or --dp-pipeline-parallel");
    } else {
        rf_text_add(&fix, "use a world of ");
        write_nearest_multiples(world_size, rf_training_replica(training), RF_MAX_RANKS, &fix);
    }
    return RF_FAIL(error,
                   "a world of %u does not divide into tensor parallel %u x pipeline parallel %u; "
                   "%s",
                   world_size, training->tensor_parallel, training->pipeline_parallel, fix.data);
}

bool rf_request_check(const struct rf_request *request, struct rf_message *error)
{
    const struct rf_training *training = &request->training;
    uint64_t replica = rf_training_replica(training);

    if (training->loader_mode < RF_LOADER_KEEP && training->origin == RF_ORIGIN_DEFAULT)
        return RF_FAIL(error, "the loader is to be set, and no count of workers is given; add "
                              "--dp-workers=N or --dp-workers=auto");
    for (uint32_t i = 0; i < request->world_count; i++)
        if (request->world_sizes[i] % replica)
            return refuse_mesh(training, request->world_sizes[i], error);
    for (uint32_t i = 0; i < request->world_count; i++)
        if (!rf_training_suits(training, request->world_sizes[i]))
            return refuse_batch(request, (uint32_t)(request->world_sizes[i] / replica), error);
    return true;
}

uint32_t rf_request_ranks(const struct rf_request *request)
{
    uint32_t ranks = 0;

    for (uint32_t i = 0; i < request->world_count; i++)
        ranks += request->world_sizes[i];
    return ranks;
}

bool rf_request_same_worlds(const struct rf_request *one, const struct rf_request *other)
{
    return one->world_count == other->world_count &&
           memcmp(one->world_sizes, other->world_sizes, one->world_count * sizeof(uint32_t)) == 0;
}

void rf_request_write_worlds(const struct rf_request *request, char separator, struct rf_text *text)
{
    for (uint32_t i = 0; i < request->world_count; i++)
        rf_text_add(text, "%.*s%u", i > 0, &separator, request->world_sizes[i]);
}
