#include "planner/request/request.h"

#include <rankfit_geometry.h>
#include <string.h>

#include "lib/base/arithmetic.h"

#define VARIABLE(name) RF_OPTION_VARIABLE_PREFIX name

const struct rf_option rf_options[RF_OPTION_COUNT] = {
    [RF_OPTION_WORLD_SIZES] = {"dp-world-sizes", VARIABLE("dp_world_sizes"), "N[,N...]",
                               "GPUs of each training that runs at the same time"},
    [RF_OPTION_WORKERS] = {"dp-workers", VARIABLE("dp_workers"), "N|auto",
                           "loader workers per loading rank; auto asks your last report"},
    [RF_OPTION_RANK_CPUS] = {"dp-rank-cpus", VARIABLE("dp_rank_cpus"), "N",
                             "CPUs for each rank's own threads, on top of its workers"},
    [RF_OPTION_GLOBAL_BATCH] = {"dp-global-batch", VARIABLE("dp_global_batch"), "N",
                                "samples per optimizer step, over all ranks"},
    [RF_OPTION_MICRO_BATCH] = {"dp-micro-batch", VARIABLE("dp_micro_batch"), "N",
                               "samples per forward pass on one rank"},
    [RF_OPTION_TENSOR_PARALLEL] = {"dp-tensor-parallel", VARIABLE("dp_tensor_parallel"), "N",
                                   "ranks per tensor group; only the first loads"},
    [RF_OPTION_PIPELINE_PARALLEL] = {"dp-pipeline-parallel", VARIABLE("dp_pipeline_parallel"), "N",
                                     "pipeline stages; only the first and last load"},
    [RF_OPTION_SEARCH] = {"dp-search", VARIABLE("dp_search"), "FILE",
                          "size the job for `rankfit search FILE`"},
    [RF_OPTION_ENV] = {"dp-env", VARIABLE("dp_env"), "torchrun|none",
                       "rank variables to set (default: torchrun's)"},
    [RF_OPTION_REPORT] = {"dp-report", VARIABLE("dp_report"), RF_REPORT_CHOICES,
                          "measure and print a summary, only measure, or neither"},
};

void rf_request_init(struct rf_request *request)
{
    request->training = (struct rf_training){
        .workers = RF_UNSET,
        .rank_cpus = RF_UNSET,
        .worker_cpus = 1,
        .tensor_parallel = 1,
        .pipeline_parallel = 1,
        .report = RF_UNSET,
    };
    request->auto_workers = false;
    request->learned_from = RF_UNSET;
    request->is_search = false;
    request->world_count = 0;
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

static bool set_count(uint32_t *field, enum rf_option_id option, struct rf_span value,
                      uint32_t smallest, uint32_t largest, struct rf_message *error)
{
    if (!rf_span_to_count(value, largest, field) || *field < smallest)
        return RF_FAIL(error, "--%s=%.*s is not valid; give a whole number from %u to %u%s",
                       rf_options[option].name, RF_SHOWN(value), smallest, largest,
                       option == RF_OPTION_WORKERS ? ", or auto" : "");
    return true;
}

bool rf_request_set(struct rf_request *request, enum rf_option_id option, const char *value,
                    struct rf_message *error)
{
    struct rf_training *training = &request->training;
    struct rf_span text = {value ? value : "", 0};

    text.length = strnlen(text.at, RF_MAX_OPTION_LENGTH + 1);
    if (text.length > RF_MAX_OPTION_LENGTH)
        return RF_FAIL(error, "the value of --%s is longer than %d characters; shorten it",
                       rf_options[option].name, RF_MAX_OPTION_LENGTH);
    text = rf_span_trim(text);

    switch (option) {
    case RF_OPTION_WORLD_SIZES:
        return rf_request_set_worlds(request, text, error);
    case RF_OPTION_WORKERS:
        request->auto_workers = rf_span_is_any_case(text, "auto");
        return request->auto_workers ||
               set_count(&training->workers, option, text, 0, RF_MAX_WORKERS, error);
    case RF_OPTION_RANK_CPUS:
        return set_count(&training->rank_cpus, option, text, 0, RF_MAX_RANK_CPUS, error);
    case RF_OPTION_GLOBAL_BATCH:
        return set_count(&training->global_batch, option, text, 1, RF_MAX_BATCH, error);
    case RF_OPTION_MICRO_BATCH:
        return set_count(&training->micro_batch, option, text, 1, RF_MAX_BATCH, error);
    case RF_OPTION_TENSOR_PARALLEL:
        return set_count(&training->tensor_parallel, option, text, 1, RF_MAX_RANKS, error);
    case RF_OPTION_PIPELINE_PARALLEL:
        return set_count(&training->pipeline_parallel, option, text, 1, RF_MAX_RANKS, error);
    case RF_OPTION_SEARCH:
        request->is_search = true;
        return text.length || RF_FAIL(error, "--dp-search is empty; give the search file");
    case RF_OPTION_REPORT:
        return rf_span_to_choice(text, RF_REPORT_CHOICES, &training->report) ||
               RF_FAIL(error, "--dp-report=%.*s is not valid; use summary, quiet or none",
                       RF_SHOWN(text));
    default:
        training->no_variables = rf_span_is_any_case(text, "none");
        if (!training->no_variables && !rf_span_is_any_case(text, "torchrun"))
            return RF_FAIL(error, "--dp-env=%.*s is not valid; use torchrun or none",
                           RF_SHOWN(text));
        return true;
    }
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

bool rf_request_set_search(struct rf_request *request, const char *numbers,
                           struct rf_message *error)
{
    struct rf_span workers = {numbers, numbers ? strnlen(numbers, 32) : 0}, gpus;
    struct rf_training *training = &request->training;
    uint32_t count = 0, own_workers = RF_UNSET;

    if (request->world_count || training->global_batch || training->micro_batch ||
        rf_training_replica(training) > 1)
        return RF_FAIL(error,
                       "with --dp-search, world and batch sizes are the search file's; leave "
                       "out the options for them and for parallelism");
    if (!rf_span_next(&workers, ",", &gpus) || !workers.at ||
        (gpus.length && !rf_span_to_count(gpus, UINT32_MAX, &count)) ||
        (workers.length && !rf_span_to_count(workers, RF_MAX_WORKERS, &own_workers)))
        return RF_FAIL(error, "--dp-search came without the numbers of its file; submit from a "
                              "machine that has rankfit's SPANK plugin");
    if (training->workers == RF_UNSET)
        training->workers = own_workers;
    return rf_request_spread_search(request, count, error);
}

void rf_request_set_learned(struct rf_request *request, const char *numbers)
{
    struct rf_span job = {numbers, numbers ? strnlen(numbers, 32) : 0}, workers;
    uint32_t count, id;

    if (request->auto_workers && rf_span_next(&job, ",", &workers) &&
        rf_span_to_count(workers, RF_MAX_WORKERS, &count) &&
        rf_span_to_count(rf_span_trim(job), RF_UNSET - 1, &id)) {
        request->training.workers = count;
        request->learned_from = id;
    }
}

bool rf_request_inherit(struct rf_request *request, const char *options, struct rf_message *error)
{
    struct rf_span rest = rf_span_of(options), value, name;
    char text[RF_MAX_OPTION_LENGTH + 1];

    while (rf_span_next(&rest, ";", &value) && rf_span_next(&value, "=", &name)) {
        if (!value.at || !rf_span_copy(value, text, sizeof(text)))
            text[0] = '\0';
        for (int i = 0; i < RF_OPTION_COUNT; i++)
            if (rf_span_is(name, rf_options[i].name) && !rf_request_set(request, i, text, error))
                return false;
    }
    return true;
}

/* "96 or 128": the multiples of `step` on either side of `value`. */
static void write_neighbours(uint64_t value, uint64_t step, uint64_t largest, struct rf_text *text)
{
    unsigned long long below = value - value % step, above = below + step;

    if (below && above <= largest)
        rf_text_add(text, "%llu or %llu", below, above);
    else
        rf_text_add(text, "%llu", below ? below : above);
}

/* Of two numbers above 0. */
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
    char buffer[160];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));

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
        write_neighbours(training->global_batch, common * micro, RF_MAX_BATCH, &text);
    }
    return RF_FAIL(error, "global batch %u does not divide into %s", training->global_batch,
                   buffer);
}

static bool refuse_mesh(const struct rf_training *training, uint32_t world_size,
                        struct rf_message *error)
{
    char buffer[64];
    struct rf_text fix = rf_text_in(buffer, sizeof(buffer));

    if (rf_training_replica(training) > RF_MAX_RANKS) {
        rf_text_add(&fix, "lower --dp-tensor-parallel or --dp-pipeline-parallel");
    } else {
        rf_text_add(&fix, "use a world of ");
        write_neighbours(world_size, rf_training_replica(training), RF_MAX_RANKS, &fix);
    }
    return RF_FAIL(error,
                   "a world of %u does not divide into tensor parallel %u x pipeline parallel %u; "
                   "%s",
                   world_size, training->tensor_parallel, training->pipeline_parallel, buffer);
}

static bool mesh_of(const struct rf_training *training, uint32_t world_size,
                    struct rankfit_mesh *mesh)
{
    *mesh = (struct rankfit_mesh){1, 1, 1};
    return rankfit_mesh_init(mesh, world_size, training->tensor_parallel,
                             training->pipeline_parallel);
}

bool rf_training_suits(const struct rf_training *training, uint32_t world_size)
{
    struct rankfit_mesh mesh;

    return mesh_of(training, world_size, &mesh) &&
           (!training->global_batch ||
            rankfit_accumulation_steps(training->global_batch, rf_max(training->micro_batch, 1),
                                       mesh.data));
}

bool rf_request_check(const struct rf_request *request, struct rf_message *error)
{
    const struct rf_training *training = &request->training;
    uint64_t replica = rf_training_replica(training);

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

struct rf_batch rf_training_batch(const struct rf_training *training, uint32_t world_size)
{
    struct rf_batch batch = {training->global_batch, training->micro_batch, 1};
    struct rankfit_mesh mesh;

    mesh_of(training, world_size, &mesh);
    if (batch.global && batch.micro)
        batch.accumulation_steps =
            rankfit_accumulation_steps(training->global_batch, batch.micro, mesh.data);
    else if (batch.global)
        batch.micro = training->global_batch / mesh.data;
    else
        batch.global = (uint64_t)batch.micro * mesh.data;
    return batch;
}

bool rf_training_loads(const struct rf_training *training, uint32_t world_size, uint32_t rank)
{
    struct rankfit_mesh mesh;

    return mesh_of(training, world_size, &mesh) && rankfit_mesh_loads(&mesh, rank);
}

uint32_t rf_training_loaders_below(const struct rf_training *training, uint32_t world_size,
                                   uint32_t rank)
{
    uint32_t stage = world_size / training->pipeline_parallel;
    uint32_t last_stage = rf_max(world_size - stage, stage);

    return rf_divide_up(rf_min(rank, stage), training->tensor_parallel) +
           rf_divide_up(rank - rf_min(rank, last_stage), training->tensor_parallel);
}

uint32_t rf_training_need(const struct rf_training *training, bool loads)
{
    uint32_t need = training->rank_cpus + (loads ? training->workers * training->worker_cpus : 0);

    return need ? need : 1;
}
