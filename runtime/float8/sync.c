/* This file has what scalings do together with other ranks: the sync that ends a step, and the
 * all-gather of shards under one scale. */
#include "checks.h"
#include "engine.h"
#include "scaling.h"

enum {
    NO_SHARERS = 0,
    WHOLE_WORLD = 1
};

/* A name for the group's members. Unlike its address it is the same on all of them, which have to
 * come to the same decision. */
static uint64_t sharers_of(const rankfit_group *group)
{
    uint64_t name = 0;

    if (group->size == group->world->everyone->size)
        return WHOLE_WORLD;
    for (int rank = 0; rank < group->size; rank++) {
        name = (name + group->world_ranks[rank] + 1) * 0x9e3779b97f4a7c15U;
        name ^= name >> 32;
    }
    return name | 1ULL << 63;
}

static rankfit_status run_action(const struct device_context *context, enum sync_action action,
                                 rankfit_float8_scaling *const *scalings, size_t count)
{
    struct offer *offers = scalings[0]->exchange.buffer;
    rankfit_status status = RANKFIT_OK;

    for (size_t first = 0; first < count && !status; first += TRACKERS_PER_LAUNCH) {
        struct sync_args args = {
            action, 0, action == SYNC_END_STEP_ALONE ? NULL : offers + first, {0}};

        for (; args.count < TRACKERS_PER_LAUNCH && first + args.count < count; args.count++)
            args.trackers[args.count] = scalings[first + args.count]->tracker;
        status = context->processor->sync(&context->queue, &args);
    }
    return status;
}

static rankfit_status end_steps(const struct device_context *context, enum sync_action action,
                                rankfit_float8_scaling *const *scalings, size_t count,
                                uint64_t sharers)
{
    for (size_t i = 0; i < count; i++) {
        rankfit_float8_scaling *scaling = scalings[i];

        scaling->has_basis = scaling->announced || (scaling->has_basis && !scaling->copy->dynamic);
        scaling->announced = false;
        scaling->sharers = sharers;
    }
    return run_action(context, action, scalings, count);
}

static rankfit_status sync_alone(rankfit_float8_scaling *const *scalings, size_t count,
                                 rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = scalings_open(scalings, count, stream, &context);

    return status ? status : end_steps(&context, SYNC_END_STEP_ALONE, scalings, count, NO_SHARERS);
}

rankfit_status rankfit_float8_sync_alone(rankfit_float8_scaling *const *scalings, size_t count,
                                         rankfit_stream stream)
{
    return count ? name_float8_error("sync", sync_alone(scalings, count, stream)) : RANKFIT_OK;
}

/* Finds all that a collective would refuse, before any tracker changes. */
static rankfit_status open_with_group(const rankfit_group *group,
                                      rankfit_float8_scaling *const *scalings, size_t count,
                                      rankfit_stream stream, struct device_context *context)
{
    int device = rankfit_group_device(group);
    rankfit_status status = check_scalings(scalings, count, device, "the group's tensors are");

    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    return status ? status : context_open(device, stream, context);
}

/* Gives up on an operation that the caller will not get. */
static void drop_work(rankfit_work **work)
{
    struct failure cause = *thread_failure();

    if (!work)
        return;
    rankfit_wait(*work);
    *work = NULL;
    *thread_failure() = cause;
}

static rankfit_status sync_group(rankfit_group *group, rankfit_float8_scaling *const *scalings,
                                 size_t count, rankfit_stream stream, rankfit_work **work)
{
    size_t bytes = count * sizeof(struct offer);
    struct device_context context;
    rankfit_status status = open_with_group(group, scalings, count, stream, &context);

    if (!status)
        status = exchange_reserve(&scalings[0]->exchange, context.memory, bytes);
    if (!status)
        status = run_action(&context, SYNC_OFFER, scalings, count);
    if (!status)
        status = exchange_maximum(&scalings[0]->exchange, group, bytes, stream, work);
    if (status)
        return status;
    status = end_steps(&context, SYNC_END_STEP, scalings, count, sharers_of(group));
    if (status)
        drop_work(work);
    return status;
}

rankfit_status rankfit_float8_sync(rankfit_group *group, rankfit_float8_scaling *const *scalings,
                                   size_t count, rankfit_stream stream, rankfit_work **work)
{
    rankfit_status status = check_usable(group);

    if (work)
        *work = NULL;
    if (!status)
        status = count ? sync_group(group, scalings, count, stream, work) : engine_skip(work);
    return name_float8_error("sync", status);
}

static bool scale_is_common(const rankfit_float8_scaling *scaling, const rankfit_group *group)
{
    return scaling->has_basis &&
           (scaling->sharers == WHOLE_WORLD || scaling->sharers == sharers_of(group));
}

static rankfit_status settle_scale(rankfit_float8_scaling *scaling, rankfit_group *group,
                                   const struct device_context *context,
                                   const struct rankfit_float8_tensor *shard)
{
    static const amax_bits NOTHING = NO_AMAX;
    struct exchange *exchange = &scaling->exchange;
    struct scale_source *source = &scaling->tracker->source;
    rankfit_stream stream = context->queue.stream;
    rankfit_status status = exchange_reserve(exchange, context->memory, sizeof(*source));

    if (!status)
        status = scalings_measure(&scaling, context, shard, 1);
    if (status)
        return status;
    status = memory_copy(context->memory, exchange->buffer, source, sizeof(*source), stream);
    if (!status)
        status = exchange_maximum_unwaited(exchange, group, sizeof(*source), stream);
    if (!status)
        return memory_copy(context->memory, source, exchange->buffer, sizeof(*source), stream);
    /* No cast will use the measurement up, and the next must not inherit it. */
    memory_copy(context->memory, &source->measured, &NOTHING, sizeof(NOTHING), stream);
    return status;
}

static rankfit_status all_gather(rankfit_group *group, rankfit_float8_scaling *scaling,
                                 const void *shard, uint8_t *codes, size_t shard_count,
                                 rankfit_dtype dtype, float *scale, rankfit_stream stream,
                                 rankfit_work **work)
{
    struct device_context context;
    struct rankfit_float8_tensor mine = {(void *)shard, codes, scale, shard_count, dtype};
    size_t code_count;
    rankfit_status status = open_with_group(group, &scaling, 1, stream, &context);

    if (__builtin_mul_overflow(shard_count, (size_t)group->size, &code_count))
        code_count = SIZE_MAX;
    if (!status)
        status = check_cast(&context, &mine, code_count);
    if (!status && !scale_is_common(scaling, group))
        status = settle_scale(scaling, group, &context, &mine);
    if (status)
        return status;
    scaling->announced |= !scaling->copy->dynamic;
    mine.codes = shard_count ? codes + group->rank * shard_count : NULL;
    status = scalings_encode(&scaling, &context, &mine, 1);
    if (status)
        return status;
    return rankfit_all_gather(group, mine.codes, codes, shard_count, scaling->copy->format, stream,
                              work);
}

rankfit_status rankfit_float8_all_gather(rankfit_group *group, rankfit_float8_scaling *scaling,
                                         const void *shard, uint8_t *codes, size_t shard_count,
                                         rankfit_dtype dtype, float *scale, rankfit_stream stream,
                                         rankfit_work **work)
{
    rankfit_status status = check_usable(group);

    if (work)
        *work = NULL;
    if (!status)
        status = all_gather(group, scaling, shard, codes, shard_count, dtype, scale, stream, work);
    return name_float8_error("all-gather", status);
}
