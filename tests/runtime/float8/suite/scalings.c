/* The scales that a scaling chooses on one rank. */
#include <float.h>

#include "steps.h"

static void scale_follows_the_formula(rankfit_group *world)
{
    static const struct {
        rankfit_dtype format, dtype;
        int margin;
        float amax, scale;
    } ROWS[] = {
        {E4M3, RANKFIT_FLOAT32, 0, 1, 448},
        {E5M2, RANKFIT_FLOAT32, 0, 1, 57344},
        {E4M3, RANKFIT_FLOAT32, 0, 3, (float)(448 / 3.0)},
        {E4M3, RANKFIT_FLOAT32, 0, 0, 448e12F},
        {E5M2, RANKFIT_BFLOAT16, 0, 1e-20F, 57344e12F},
        {E5M2, RANKFIT_BFLOAT16, 0, 0.5F, 114688},
        {E5M2, RANKFIT_FLOAT16, 0, 0.5F, 65504},
        {E4M3, RANKFIT_FLOAT16, 0, 0, 65504},
        {E4M3, RANKFIT_FLOAT16, 0, 4, 112},
        {E4M3, RANKFIT_FLOAT32, 3, 2, 28},
        {E4M3, RANKFIT_FLOAT16, 1, 0, 32752},
        {E4M3, RANKFIT_FLOAT32, RANKFIT_FLOAT8_MAX_MARGIN, FLT_MAX, FLT_MIN},
    };

    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        rankfit_dtype format = ROWS[i].format;
        scaling *delayed = new_delayed(world, 4, RANKFIT_FLOAT8_MAX, ROWS[i].margin, format);
        scaling *dynamic = new_dynamic(world, format);

        set_context("row %zu", i);
        SAME(cast_as(world, delayed, ROWS[i].amax, ROWS[i].dtype, format), ROWS[i].scale);
        OK(rankfit_float8_sync_alone(&delayed, 1, NULL));
        SAME(cast_as(world, delayed, 100, ROWS[i].dtype, format), ROWS[i].scale);
        if (ROWS[i].margin == 0)
            SAME(cast_as(world, dynamic, ROWS[i].amax, ROWS[i].dtype, format), ROWS[i].scale);
        rankfit_float8_scaling_destroy(dynamic);
        rankfit_float8_scaling_destroy(delayed);
    }
}

static void history_of_two(rankfit_group *world)
{
    static const float AMAX[] = {2, 8, 1, 1, 1};
    static const float BY_MAX[] = {224, 224, 56, 56, 448};
    static const float BY_MOST_RECENT[] = {224, 224, 56, 448, 448};
    scaling *by_max = new_plain(world, 2);
    scaling *by_most_recent = new_delayed(world, 2, RANKFIT_FLOAT8_MOST_RECENT, 0, E4M3);

    for (size_t step = 0; step < COUNT_OF(AMAX); step++) {
        SAME(step_with(world, by_max, AMAX[step]), BY_MAX[step]);
        SAME(step_with(world, by_most_recent, AMAX[step]), BY_MOST_RECENT[step]);
        if (step == 2)
            HISTORY(by_max, 8, 1);
    }
    rankfit_float8_scaling_destroy(by_most_recent);
    rankfit_float8_scaling_destroy(by_max);
}

static void default_is_the_max_of_sixteen(rankfit_group *world)
{
    scaling *used;

    OK(rankfit_float8_delayed_create(NULL, E4M3, rankfit_group_device(world), &used));
    step_with(world, used, 8);
    for (int step = 0; step < 16; step++)
        SAME(step_with(world, used, 1), 56);
    SAME(scaling_stats(used).scale, 448);
    EQUAL(scaling_stats(used).history_count, 16);
    rankfit_float8_scaling_destroy(used);
}

/* So how microbatches are dealt to ranks does not change the first step. */
static void casts_measure_until_there_is_a_history(rankfit_group *world)
{
    scaling *used = new_plain(world, 4);

    OK(rankfit_float8_sync_alone(&used, 1, NULL));
    SAME(scaling_stats(used).scale, 1);
    SAME(cast_with(world, used, 2), 224);
    SAME(cast_with(world, used, 8), 56);
    SAME(step_with(world, used, 4), 112);
    SAME(cast_with(world, used, 16), 56);
    SAME(step_with(world, used, 1), 56);
    OK(rankfit_float8_sync_alone(&used, 1, NULL));
    HISTORY(used, 8, 16);
    rankfit_float8_scaling_destroy(used);
}

static void nonfinite_amax_is_counted(rankfit_group *world)
{
    scaling *used = new_plain(world, 2);

    SAME(step_with(world, used, INFINITY), 1);
    EQUAL(scaling_stats(used).history_count, 0);
    SAME(step_with(world, used, 8), 56);
    SAME(step_with(world, used, 2), 56);
    SAME(step_with(world, used, NAN), 56);
    cast_with(world, used, INFINITY);
    SAME(step_with(world, used, 1), 56);
    HISTORY(used, 8, 2);
    EQUAL(scaling_stats(used).nonfinite, 3);
    SAME(step_with(world, used, 1), 56);
    SAME(step_with(world, used, 1), 224);
    rankfit_float8_scaling_destroy(used);
}

static void dynamic_measures_each_cast(rankfit_group *world)
{
    scaling *used = new_dynamic(world, E4M3);

    SAME(cast_with(world, used, NAN), 1);
    SAME(cast_with(world, used, 8), 56);
    SAME(step_with(world, used, 2), 224);
    SAME(cast_with(world, used, INFINITY), 224);
    SAME(cast_with(world, used, 1), 448);
    HISTORY(used, 1);
    EQUAL(scaling_stats(used).nonfinite, 2);
    rankfit_float8_scaling_destroy(used);
}

static void observing_sets_the_scale_of_one_step(rankfit_group *world)
{
    scaling *used[] = {new_dynamic(world, E4M3), new_plain(world, 1)};

    for (size_t i = 0; i < COUNT_OF(used); i++) {
        observe_with(world, used[i], 8);
        observe_with(world, used[i], 4);
        OK(rankfit_float8_sync_alone(&used[i], 1, NULL));
        SAME(cast_with(world, used[i], 1), 56);
        SAME(step_with(world, used[i], 2), 56);
        SAME(cast_with(world, used[i], 4), i == 0 ? 112 : 224);
        rankfit_float8_scaling_destroy(used[i]);
    }
}

/* An amax of 0 would make the next scale huge. */
static void empty_tensor_is_no_measurement(rankfit_group *world)
{
    scaling *used[] = {new_dynamic(world, E4M3), new_plain(world, 1)};
    float *scale = backend_buffer(world, NULL, sizeof(*scale));

    for (size_t i = 0; i < COUNT_OF(used); i++) {
        step_with(world, used[i], 2);
        OK(rankfit_float8_cast(used[i], NULL, NULL, 0, RANKFIT_FLOAT32, scale, NULL));
        OK(rankfit_float8_sync_alone(&used[i], 1, NULL));
        SAME(fetched_float(world, scale), 224);
        HISTORY(used[i], 2);
        rankfit_float8_scaling_destroy(used[i]);
    }
    rankfit_buffer_free(world, scale);
}

const struct test_case SCALING_CASES[] = {
    {"scale-follows-the-formula", scale_follows_the_formula},
    {"history-of-two", history_of_two},
    {"default-is-the-max-of-sixteen", default_is_the_max_of_sixteen},
    {"casts-measure-until-there-is-a-history", casts_measure_until_there_is_a_history},
    {"nonfinite-amax-is-counted", nonfinite_amax_is_counted},
    {"dynamic-measures-each-cast", dynamic_measures_each_cast},
    {"observing-sets-the-scale-of-one-step", observing_sets_the_scale_of_one_step},
    {"empty-tensor-is-no-measurement", empty_tensor_is_no_measurement},
    {NULL, NULL},
};
