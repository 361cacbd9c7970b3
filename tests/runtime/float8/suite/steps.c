#include "steps.h"

enum {
    SHORT_COUNT = 5
};

scaling *new_delayed(rankfit_group *group, int history_len, rankfit_float8_scale_fn scale_fn,
                     int margin, rankfit_dtype format)
{
    struct rankfit_float8_delayed_config config = RANKFIT_FLOAT8_DELAYED_CONFIG_INIT;
    scaling *made;

    config.history_len = history_len;
    config.scale_fn = scale_fn;
    config.margin = margin;
    OK(rankfit_float8_delayed_create(&config, format, rankfit_group_device(group), &made));
    return made;
}

scaling *new_dynamic(rankfit_group *group, rankfit_dtype format)
{
    scaling *made;

    OK(rankfit_float8_dynamic_create(format, rankfit_group_device(group), &made));
    return made;
}

scaling *new_plain(rankfit_group *group, int history_len)
{
    return new_delayed(group, history_len, RANKFIT_FLOAT8_MAX, 0, E4M3);
}

void *fetched(rankfit_group *group, const void *buffer, size_t bytes)
{
    void *copy = host_buffer(bytes);

    OK(rankfit_buffer_copy(group, copy, buffer, bytes, NULL));
    return copy;
}

float fetched_float(rankfit_group *group, const float *number)
{
    float copy;

    OK(rankfit_buffer_copy(group, &copy, number, sizeof(copy), NULL));
    return copy;
}

static void *short_tensor(float amax, rankfit_dtype dtype)
{
    const float values[SHORT_COUNT] = {0, amax / 3, -amax, amax / 1000, -amax / 7};
    void *tensor = host_buffer(sizeof(values));

    for (size_t i = 0; i < SHORT_COUNT; i++)
        set_value(tensor, i, dtype, values[i]);
    return tensor;
}

float cast_as(rankfit_group *group, scaling *used, float amax, rankfit_dtype dtype,
              rankfit_dtype format)
{
    void *tensor = short_tensor(amax, dtype);
    void *values = backend_buffer(group, tensor, SHORT_COUNT * rankfit_dtype_size(dtype));
    uint8_t *codes = backend_buffer(group, NULL, SHORT_COUNT);
    float *scale = backend_buffer(group, NULL, sizeof(*scale));
    uint8_t expected[SHORT_COUNT];
    float chosen;

    OK(rankfit_float8_cast(used, values, codes, SHORT_COUNT, dtype, scale, NULL));
    chosen = fetched_float(group, scale);
    for (size_t i = 0; i < SHORT_COUNT; i++)
        expected[i] = nearest_code(value_at(tensor, i, dtype) * chosen, format);
    CHECK(holds(group, codes, expected, SHORT_COUNT));
    rankfit_buffer_free(group, scale);
    rankfit_buffer_free(group, codes);
    rankfit_buffer_free(group, values);
    free(tensor);
    return chosen;
}

float cast_with(rankfit_group *group, scaling *used, float amax)
{
    return cast_as(group, used, amax, RANKFIT_FLOAT32, E4M3);
}

void observe_with(rankfit_group *group, scaling *used, float amax)
{
    void *tensor = short_tensor(amax, RANKFIT_FLOAT32);
    void *values = backend_buffer(group, tensor, SHORT_COUNT * sizeof(float));

    OK(rankfit_float8_observe(used, values, SHORT_COUNT, RANKFIT_FLOAT32, NULL));
    rankfit_buffer_free(group, values);
    free(tensor);
}

float step_with(rankfit_group *group, scaling *used, float amax)
{
    float scale = cast_with(group, used, amax);

    OK(rankfit_float8_sync_alone(&used, 1, NULL));
    return scale;
}

void sync_over(rankfit_group *group, scaling *used)
{
    OK(rankfit_float8_sync(group, &used, 1, NULL, NULL));
}

struct rankfit_float8_stats scaling_stats(scaling *used)
{
    struct rankfit_float8_stats stats = {.size = sizeof(stats)};

    OK(rankfit_float8_scaling_stats(used, &stats, NULL));
    return stats;
}

void check_history(const char *file, int line, scaling *used, const float *expected, int count)
{
    struct rankfit_float8_stats stats = scaling_stats(used);

    check_equal(file, line, "the history's length", stats.history_count, count);
    for (int i = 0; i < count; i++)
        check_float(file, line, "an entry of the history", stats.history[i], expected[i]);
}

void check_float(const char *file, int line, const char *what, float got, float expected)
{
    if (!same_value(got, expected))
        check_failed(file, line, "%s is %.9g, not %.9g", what, got, expected);
}
