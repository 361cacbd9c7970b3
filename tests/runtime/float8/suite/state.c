/* Saving and loading. */
#include "steps.h"

/* What version 1 saves for: delayed e4m3, history 2, 8, 0.5, one amax left out, and 16 measured
 * since the last sync. Never change it: every release must load it. A new version adds its own. */
static const uint8_t VERSION_1[] = {
    0x52, 0x46, 0x46, 0x4c, 0x4f, 0x41, 0x54, 0x38, 0x01, 0x00, 0x00, 0x00, 0x04, 0x00, 0x00, 0x00,
    0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x80, 0x41, 0x03, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x40, 0x00, 0x00, 0x00, 0x41, 0x00, 0x00, 0x00, 0x3f, 0x6e, 0x27, 0x44, 0x56};

static void saves_version_1(rankfit_group *world)
{
    static const float AMAX[] = {1, 2, 8, NAN, 0.5F};
    scaling *used = new_plain(world, 3);
    void *state;
    size_t size;

    for (size_t step = 0; step < COUNT_OF(AMAX); step++)
        step_with(world, used, AMAX[step]);
    cast_with(world, used, 16);
    OK(rankfit_float8_save(used, &state, &size, NULL));
    EQUAL(size, sizeof(VERSION_1));
    CHECK(memcmp(state, VERSION_1, size) == 0);
    free(state);
    rankfit_float8_scaling_destroy(used);
}

static void loads_version_1_under_any_configuration(rankfit_group *world)
{
    scaling *longer = new_plain(world, 16), *shorter = new_plain(world, 1);
    scaling *recent = new_delayed(world, 3, RANKFIT_FLOAT8_MOST_RECENT, 1, E4M3);
    scaling *all[] = {longer, shorter, recent};

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        step_with(world, all[i], 1000);
        OK(rankfit_float8_load(all[i], VERSION_1, sizeof(VERSION_1), NULL));
        EQUAL(scaling_stats(all[i]).nonfinite, 1);
    }
    SAME(step_with(world, longer, 1), 56);
    SAME(step_with(world, shorter, 1), 896);
    SAME(step_with(world, recent, 1), 448);
    HISTORY(longer, 2, 8, 0.5F, 16);
    HISTORY(shorter, 16);
    HISTORY(recent, 8, 0.5F, 16);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        rankfit_float8_scaling_destroy(all[i]);
}

/* Each step casts twelve microbatches, dealt to the group's ranks. Returns the last scale. */
static float train(rankfit_group *group, scaling *used, int first_step, int last_step)
{
    for (int step = first_step; step <= last_step; step++) {
        for (int i = rankfit_group_rank(group); i < 12; i += rankfit_group_size(group))
            cast_with(group, used, step == 2 && i == 7 ? NAN : (float)((i + 3) * (9 - step) % 23));
        sync_over(group, used);
    }
    return scaling_stats(used).scale;
}

/* Rank 0 trains alone, then the world goes on from its state, beside a world that never stopped. */
static void resumes_at_another_world_size(rankfit_group *world)
{
    scaling *steady = new_plain(world, 3), *resumed = new_plain(world, 3);
    void *states[2] = {NULL, NULL};
    size_t sizes[2] = {0, 0};
    rankfit_group *first;

    OK(rankfit_subgroup(world, (int[]){0}, 1, "first", &first));
    if (first) {
        scaling *early = new_plain(first, 3);

        train(first, early, 0, 4);
        OK(rankfit_float8_save(early, &states[0], &sizes[0], NULL));
        rankfit_float8_scaling_destroy(early);
        rankfit_group_destroy(first);
    }
    OK(rankfit_broadcast_bytes(world, &states[0], &sizes[0], 0));
    OK(rankfit_float8_load(resumed, states[0], sizes[0], NULL));
    free(states[0]);
    SAME(scaling_stats(resumed).scale, train(world, steady, 0, 4));
    for (int step = 5; step < 9; step++)
        SAME(train(world, resumed, step, step), train(world, steady, step, step));
    OK(rankfit_float8_save(steady, &states[0], &sizes[0], NULL));
    OK(rankfit_float8_save(resumed, &states[1], &sizes[1], NULL));
    CHECK(sizes[0] == sizes[1] && memcmp(states[0], states[1], sizes[0]) == 0);
    EQUAL(scaling_stats(resumed).nonfinite, 1);
    free(states[0]);
    free(states[1]);
    rankfit_float8_scaling_destroy(resumed);
    rankfit_float8_scaling_destroy(steady);
}

static void broken_state_changes_nothing(rankfit_group *world)
{
    scaling *used = new_plain(world, 3), *dynamic = new_dynamic(world, E4M3);
    uint8_t damaged[sizeof(VERSION_1)];

    step_with(world, used, 4);
    for (size_t size = 0; size < sizeof(VERSION_1); size++) {
        void *cut = memcpy(host_buffer(size), VERSION_1, size);

        FAILS(rankfit_float8_load(used, cut, size, NULL), RANKFIT_ERROR_ARGUMENT,
              size < 8 ? "do not begin with" : "damaged or cut short");
        free(cut);
    }
    for (size_t bit = 0; bit < 8 * sizeof(damaged); bit++) {
        memcpy(damaged, VERSION_1, sizeof(damaged));
        damaged[bit / 8] ^= 1 << bit % 8;
        FAILS(rankfit_float8_load(used, damaged, sizeof(damaged), NULL), RANKFIT_ERROR_ARGUMENT,
              bit / 8 < 8 ? "do not begin with" : "damaged or cut short");
    }
    FAILS(rankfit_float8_load(dynamic, VERSION_1, sizeof(VERSION_1), NULL), RANKFIT_ERROR_ARGUMENT,
          "of a delayed e4m3 scaling, and this one is dynamic e4m3");
    HISTORY(used, 4);
    SAME(cast_with(world, used, 1), 112);
    rankfit_float8_scaling_destroy(dynamic);
    rankfit_float8_scaling_destroy(used);
}

const struct test_case STATE_CASES[] = {
    {"saves-version-1", saves_version_1},
    {"loads-version-1-under-any-configuration", loads_version_1_under_any_configuration},
    {"resumes-at-another-world-size", resumes_at_another_world_size},
    {"broken-state-changes-nothing", broken_state_changes_nothing},
    {NULL, NULL},
};
