/* The sampler says which samples a rank takes in each microstep. It computes each index from the
 * seed, the epoch and the position in the global batch, so it keeps no table and no state, and a
 * step holds the same samples at every world size. */
#include <inttypes.h>
#include <stdlib.h>

#include "error.h"
#include "geometry.h"
#include "shuffle.h"

enum {
    STATE_VERSION = 1
};

/* What comes before a group. One more entry closes the last. */
struct group_start {
    uint64_t sample;
    uint64_t step;
};

struct rankfit_sampler {
    struct rankfit_geometry geometry;
    uint32_t data_index;
    struct rankfit_sampler_state identity; /* without a position */
    size_t group_count;
    struct group_start starts[];
};

static rankfit_status find_data_index(const struct rankfit_sampler_options *options,
                                      rankfit_sampler *sampler)
{
    struct rankfit_geometry *geometry = &sampler->geometry;
    uint32_t size = 1, index = 0;
    rankfit_status status = RANKFIT_OK;

    *geometry = options->geometry;
    if (!geometry->data_parallel_size ||
        (options->data_index == -1 && geometry->data_parallel_size > 1))
        status = read_data_rank(&size, &index);
    if (status)
        return status;
    if (!geometry->data_parallel_size)
        geometry->data_parallel_size = size;
    /* The job's index means nothing among another number of ranks. */
    if (options->data_index == -1 && geometry->data_parallel_size != size)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the sampler is for %u data-parallel ranks, and the job has %u; give the "
                         "rank too, or leave both out",
                         geometry->data_parallel_size, size);
    sampler->data_index = options->data_index == -1 ? index : (uint32_t)options->data_index;
    if (options->data_index < -1 || sampler->data_index >= geometry->data_parallel_size)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "rank %d is not among the %u data-parallel ranks; give one from 0 to %u",
                         options->data_index, geometry->data_parallel_size,
                         geometry->data_parallel_size - 1);
    return rankfit_geometry_resolve(geometry);
}

static rankfit_status lay_out_groups(const uint64_t *sizes, rankfit_sampler *sampler)
{
    struct rankfit_sampler_state *identity = &sampler->identity;
    struct group_start end = {0, 0};
    uint64_t largest = 0;

    for (size_t i = 0; i < sampler->group_count; i++) {
        sampler->starts[i] = end;
        if (__builtin_add_overflow(end.sample, sizes[i], &end.sample))
            return set_error(RANKFIT_ERROR_ARGUMENT, "the sizes of the groups add up to over 2^64");
        end.step += sizes[i] / identity->global_batch_size;
        largest = sizes[i] > largest ? sizes[i] : largest;
        /* 53 bits, which survive any JSON reader. */
        if (sampler->group_count > 1)
            identity->groups = mix_into(identity->groups, sizes[i]) >> 11 | 1;
    }
    sampler->starts[sampler->group_count] = end;
    if (end.sample != identity->samples)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the groups hold %" PRIu64 " samples, not %" PRIu64
                         "; put each sample in one group",
                         end.sample, identity->samples);
    if (end.step == 0)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "%s %" PRIu64 " samples, too few for one step of %" PRIu64
                         "; use a smaller global batch",
                         sampler->group_count > 1 ? "the largest group has" : "there are", largest,
                         identity->global_batch_size);
    return RANKFIT_OK;
}

rankfit_status rankfit_sampler_create(const struct rankfit_sampler_options *options,
                                      rankfit_sampler **sampler)
{
    rankfit_sampler *made;
    rankfit_status status;
    size_t groups;

    if (sampler)
        *sampler = NULL;
    if (!options || !sampler || options->size < sizeof(*options))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "rankfit_sampler_create: give a place for the sampler, and options that "
                         "start from RANKFIT_SAMPLER_OPTIONS_INIT");
    groups = options->group_sizes ? options->group_count : 1;
    made = groups < PTRDIFF_MAX / 2 / sizeof(struct group_start)
               ? malloc(sizeof(*made) + (groups + 1) * sizeof(struct group_start))
               : NULL;
    if (!made)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for %zu groups", groups);
    made->group_count = groups;
    status = find_data_index(options, made);
    if (!status) {
        made->identity = (struct rankfit_sampler_state){
            .version = STATE_VERSION,
            .samples = options->samples,
            .global_batch_size = made->geometry.global_batch_size,
            .seed = options->seed,
            .shuffle = options->shuffle,
        };
        status =
            lay_out_groups(options->group_sizes ? options->group_sizes : &options->samples, made);
    }
    if (status)
        free(made);
    else
        *sampler = made;
    return status;
}

void rankfit_sampler_destroy(rankfit_sampler *sampler)
{
    free(sampler);
}

const struct rankfit_geometry *rankfit_sampler_geometry(const rankfit_sampler *sampler)
{
    return sampler ? &sampler->geometry : NULL;
}

int rankfit_sampler_data_index(const rankfit_sampler *sampler)
{
    return sampler ? (int)sampler->data_index : -1;
}

uint64_t rankfit_sampler_steps_per_epoch(const rankfit_sampler *sampler)
{
    return sampler ? sampler->starts[sampler->group_count].step : 0;
}

static size_t group_of_step(const rankfit_sampler *sampler, uint64_t step)
{
    size_t low = 0, high = sampler->group_count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        *(sampler->starts[middle].step <= step ? &low : &high) = middle;
    }
    return low;
}

static rankfit_status beyond_epoch(const rankfit_sampler *sampler, uint64_t step)
{
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "step %" PRIu64 " is beyond the %" PRIu64 " steps of an epoch; count them "
                     "from 0 in each",
                     step, rankfit_sampler_steps_per_epoch(sampler));
}

rankfit_status rankfit_sampler_indices(const rankfit_sampler *sampler,
                                       struct rankfit_position position, uint32_t microstep,
                                       uint64_t *indices)
{
    const struct rankfit_geometry *geometry = rankfit_sampler_geometry(sampler);
    uint64_t steps = rankfit_sampler_steps_per_epoch(sampler), step = position.step;
    uint64_t key, first, size;
    const struct group_start *start;
    size_t group;

    if (!sampler || !indices)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_sampler_indices: an argument is NULL");
    if (step >= steps)
        return beyond_epoch(sampler, step);
    if (microstep >= geometry->accumulation_steps)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "microstep %u is beyond the %u of a step; count them from 0 in each",
                         microstep, geometry->accumulation_steps);
    key = mix_into(sampler->identity.seed, position.epoch);
    if (sampler->identity.shuffle && sampler->group_count > 1)
        step = shuffled(step, steps, key);
    group = group_of_step(sampler, step);
    start = &sampler->starts[group];
    size = start[1].sample - start->sample;
    key = mix_into(key, group);
    first = (step - start->step) * geometry->global_batch_size +
            ((uint64_t)microstep * geometry->data_parallel_size + sampler->data_index) *
                geometry->micro_batch_size;
    for (uint32_t i = 0; i < geometry->micro_batch_size; i++)
        indices[i] = start->sample +
                     (sampler->identity.shuffle ? shuffled(first + i, size, key) : first + i);
    return RANKFIT_OK;
}

rankfit_status rankfit_sampler_save(const rankfit_sampler *sampler,
                                    struct rankfit_position position,
                                    struct rankfit_sampler_state *state)
{
    uint64_t steps = rankfit_sampler_steps_per_epoch(sampler);

    if (!sampler || !state)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_sampler_save: an argument is NULL");
    if (position.step > steps)
        return beyond_epoch(sampler, position.step);
    *state = sampler->identity;
    state->epoch = position.epoch + (position.step == steps);
    state->step = position.step == steps ? 0 : position.step;
    return RANKFIT_OK;
}

static rankfit_status check_same(const char *what, uint64_t saved, uint64_t own)
{
    if (saved == own)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "the state was saved with %s %" PRIu64 ", and this sampler has %" PRIu64
                     "; use the saved value, or start a new epoch without the state",
                     what, saved, own);
}

rankfit_status rankfit_sampler_restore(const rankfit_sampler *sampler,
                                       const struct rankfit_sampler_state *state,
                                       struct rankfit_position *position)
{
    const struct rankfit_sampler_state *own;
    rankfit_status status;

    if (!sampler || !state || !position)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_sampler_restore: an argument is NULL");
    own = &sampler->identity;
    if (state->version != STATE_VERSION)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the sampler's state has version %" PRIu64 ", and librankfit %s reads "
                         "version %d; if it is not damaged, use a later rankfit",
                         state->version, RANKFIT_VERSION, STATE_VERSION);
    status = check_same("sample count", state->samples, own->samples);
    if (!status)
        status = check_same("global batch", state->global_batch_size, own->global_batch_size);
    if (!status)
        status = check_same("shuffle", state->shuffle, own->shuffle);
    if (!status && own->shuffle)
        status = check_same("seed", state->seed, own->seed);
    if (status)
        return status;
    if (state->groups != own->groups)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the state was saved with other groups; use those, or start a new epoch "
                         "without the state");
    if (state->step >= rankfit_sampler_steps_per_epoch(sampler))
        return beyond_epoch(sampler, state->step);
    *position = (struct rankfit_position){state->epoch, state->step};
    return RANKFIT_OK;
}
