/* Small steps that the cases share. Each works in the memory of the group's backend. */
#ifndef RANKFIT_TESTS_FLOAT8_STEPS_H
#define RANKFIT_TESTS_FLOAT8_STEPS_H

#include <stdlib.h>

#include "../../support/rank.h"
#include "../reference.h"

typedef rankfit_float8_scaling scaling;

extern const struct test_case CAST_CASES[], SCALING_CASES[], RANK_CASES[], STATE_CASES[],
    ARGUMENT_CASES[], LIST_CASES[], STANDIN_CASES[];

scaling *new_delayed(rankfit_group *group, int history_len, rankfit_float8_scale_fn scale_fn,
                     int margin, rankfit_dtype format);
scaling *new_dynamic(rankfit_group *group, rankfit_dtype format);

/* e4m3 with the default scale_fn and margin. */
scaling *new_plain(rankfit_group *group, int history_len);

/* A copy on the host, for free(). */
void *fetched(rankfit_group *group, const void *buffer, size_t bytes);
float fetched_float(rankfit_group *group, const float *number);

/* These use a short tensor with this amax. A cast checks its codes, and returns its scale. */
float cast_as(rankfit_group *group, scaling *used, float amax, rankfit_dtype dtype,
              rankfit_dtype format);
float cast_with(rankfit_group *group, scaling *used, float amax);
void observe_with(rankfit_group *group, scaling *used, float amax);

/* cast_with(), then a sync on this rank alone. */
float step_with(rankfit_group *group, scaling *used, float amax);

void sync_over(rankfit_group *group, scaling *used);
struct rankfit_float8_stats scaling_stats(scaling *used);

void check_history(const char *file, int line, scaling *used, const float *expected, int count);
#define HISTORY(used, ...)                                          \
    check_history(__FILE__, __LINE__, used, (float[]){__VA_ARGS__}, \
                  sizeof((float[]){__VA_ARGS__}) / sizeof(float))

void check_float(const char *file, int line, const char *what, float got, float expected);
#define SAME(got, expected) check_float(__FILE__, __LINE__, #got, got, (float)(expected))

#endif
