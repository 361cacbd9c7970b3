/*
 * The released manual sends C programs to the public headers for every function, so they have
 * compiled these signatures, numbers and layouts in. If one is gone or has changed, this file does
 * not compile or does not link. Only a struct that begins with its size may grow.
 */
#include "../runtime/support/rank.h"

#define FIXED(expression, value) _Static_assert((expression) == (value), #expression " has changed")
#define MEMBER(type, member, offset, bytes)       \
    FIXED(offsetof(struct type, member), offset); \
    FIXED(sizeof(__typeof__(((struct type *)0)->member)), bytes)
/* It refers to the symbol under its version, as a released program does. */
#define FUNCTION(result, name, ...)                                            \
    __asm__(".symver " #name ", " #name "@" SYMBOL_VERSION);                   \
    __attribute__((used)) static __typeof__(name) *const linked_##name = name; \
    FIXED(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), 1)

#define SYMBOL_VERSION "RANKFIT_0.1"
FUNCTION(const char *, rankfit_version, void);
FUNCTION(const char *, rankfit_last_error, void);
FUNCTION(size_t, rankfit_dtype_size, rankfit_dtype);
FUNCTION(rankfit_status, rankfit_init, const struct rankfit_options *, rankfit_group **);
FUNCTION(void, rankfit_finalize, rankfit_group *);
FUNCTION(rankfit_status, rankfit_subgroup, rankfit_group *, const int *, int, const char *,
         rankfit_group **);
FUNCTION(rankfit_status, rankfit_group_mesh, const rankfit_group *, int, int,
         struct rankfit_mesh *);
FUNCTION(rankfit_status, rankfit_axis_group, rankfit_group *, const struct rankfit_mesh *,
         rankfit_axis, rankfit_group **);
FUNCTION(void, rankfit_group_destroy, rankfit_group *);
FUNCTION(void, rankfit_group_abort, rankfit_group *);
FUNCTION(rankfit_status, rankfit_group_set_timeout, rankfit_group *, double);
FUNCTION(int, rankfit_group_rank, const rankfit_group *);
FUNCTION(int, rankfit_group_size, const rankfit_group *);
FUNCTION(int, rankfit_group_device, const rankfit_group *);
FUNCTION(const char *, rankfit_group_name, const rankfit_group *);
FUNCTION(const char *, rankfit_group_backend, const rankfit_group *);
FUNCTION(bool, rankfit_group_failed, const rankfit_group *);
FUNCTION(int, rankfit_to_world_rank, const rankfit_group *, int);
FUNCTION(int, rankfit_from_world_rank, const rankfit_group *, int);
FUNCTION(rankfit_status, rankfit_group_stats, const rankfit_group *, struct rankfit_stats *);
FUNCTION(rankfit_status, rankfit_broadcast, rankfit_group *, void *, size_t, rankfit_dtype, int,
         rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_all_reduce, rankfit_group *, const void *, void *, size_t,
         rankfit_dtype, rankfit_op, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_reduce_scatter, rankfit_group *, const void *, void *, size_t,
         rankfit_dtype, rankfit_op, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_all_gather, rankfit_group *, const void *, void *, size_t,
         rankfit_dtype, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_send, rankfit_group *, const void *, size_t, rankfit_dtype, int,
         rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_receive, rankfit_group *, void *, size_t, rankfit_dtype, int,
         rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_send_receive, rankfit_group *, const void *, size_t, int, void *,
         size_t, int, rankfit_dtype, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_barrier, rankfit_group *, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_wait, rankfit_work *);
FUNCTION(bool, rankfit_work_done, rankfit_work *);
FUNCTION(void, rankfit_set_interrupt_check, bool (*)(void *), void *);
FUNCTION(rankfit_status, rankfit_broadcast_bytes, rankfit_group *, void **, size_t *, int);
FUNCTION(rankfit_status, rankfit_batch_create, rankfit_batch **);
FUNCTION(void, rankfit_batch_destroy, rankfit_batch *);
FUNCTION(rankfit_status, rankfit_broadcast_batch, rankfit_group *, const struct rankfit_tensor *,
         size_t, rankfit_dtype, int, rankfit_stream, rankfit_batch *);
FUNCTION(size_t, rankfit_batch_count, const rankfit_batch *);
FUNCTION(const struct rankfit_tensor *, rankfit_batch_tensor, const rankfit_batch *, size_t);
FUNCTION(const struct rankfit_tensor *, rankfit_batch_find, const rankfit_batch *, const char *);
FUNCTION(uint64_t, rankfit_batch_generation, const rankfit_batch *);
FUNCTION(rankfit_status, rankfit_buffer_alloc, rankfit_group *, size_t, void **);
FUNCTION(void, rankfit_buffer_free, rankfit_group *, void *);
FUNCTION(rankfit_status, rankfit_buffer_copy, rankfit_group *, void *, const void *, size_t,
         rankfit_stream);
FUNCTION(rankfit_status, rankfit_stop_on_signal, int);
FUNCTION(void, rankfit_request_stop, void);
FUNCTION(rankfit_status, rankfit_should_stop, rankfit_group *, rankfit_stream, bool *);
FUNCTION(rankfit_status, rankfit_write_result, const struct rankfit_metric *, size_t, bool);
FUNCTION(rankfit_status, rankfit_float8_amax, int, const void *, size_t, rankfit_dtype, float *,
         rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_encode, int, const void *, uint8_t *, size_t, rankfit_dtype,
         rankfit_dtype, const float *, rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_decode, int, const uint8_t *, void *, size_t, rankfit_dtype,
         rankfit_dtype, const float *, rankfit_stream);
FUNCTION(const char *, rankfit_float8_cpu_path, void);
FUNCTION(rankfit_status, rankfit_float8_delayed_create,
         const struct rankfit_float8_delayed_config *, rankfit_dtype, int,
         rankfit_float8_scaling **);
FUNCTION(rankfit_status, rankfit_float8_dynamic_create, rankfit_dtype, int,
         rankfit_float8_scaling **);
FUNCTION(void, rankfit_float8_scaling_destroy, rankfit_float8_scaling *);
FUNCTION(rankfit_status, rankfit_float8_cast, rankfit_float8_scaling *, const void *, uint8_t *,
         size_t, rankfit_dtype, float *, rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_observe, rankfit_float8_scaling *, const void *, size_t,
         rankfit_dtype, rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_sync, rankfit_group *, rankfit_float8_scaling *const *,
         size_t, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_float8_sync_alone, rankfit_float8_scaling *const *, size_t,
         rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_all_gather, rankfit_group *, rankfit_float8_scaling *,
         const void *, uint8_t *, size_t, rankfit_dtype, float *, rankfit_stream, rankfit_work **);
FUNCTION(rankfit_status, rankfit_float8_scaling_stats, rankfit_float8_scaling *,
         struct rankfit_float8_stats *, rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_save, rankfit_float8_scaling *, void **, size_t *,
         rankfit_stream);
FUNCTION(rankfit_status, rankfit_float8_load, rankfit_float8_scaling *, const void *, size_t,
         rankfit_stream);
FUNCTION(rankfit_status, rankfit_geometry_resolve, struct rankfit_geometry *);
FUNCTION(rankfit_status, rankfit_sampler_create, const struct rankfit_sampler_options *,
         rankfit_sampler **);
FUNCTION(void, rankfit_sampler_destroy, rankfit_sampler *);
FUNCTION(const struct rankfit_geometry *, rankfit_sampler_geometry, const rankfit_sampler *);
FUNCTION(int, rankfit_sampler_data_index, const rankfit_sampler *);
FUNCTION(uint64_t, rankfit_sampler_steps_per_epoch, const rankfit_sampler *);
FUNCTION(rankfit_status, rankfit_sampler_indices, const rankfit_sampler *, struct rankfit_position,
         uint32_t, uint64_t *);
FUNCTION(rankfit_status, rankfit_sampler_save, const rankfit_sampler *, struct rankfit_position,
         struct rankfit_sampler_state *);
FUNCTION(rankfit_status, rankfit_sampler_restore, const rankfit_sampler *,
         const struct rankfit_sampler_state *, struct rankfit_position *);
FUNCTION(rankfit_status, rankfit_join_packs, const struct rankfit_pack *, size_t,
         struct rankfit_forward *);
FUNCTION(rankfit_status, rankfit_loss_weights, rankfit_group *, const struct rankfit_forward *,
         size_t, rankfit_weighting, rankfit_stream);
FUNCTION(rankfit_status, rankfit_weight_sum, const struct rankfit_forward *, size_t,
         rankfit_weighting, double *);
FUNCTION(rankfit_status, rankfit_fill_weights, const struct rankfit_forward *, size_t,
         rankfit_weighting, double);
FUNCTION(rankfit_status, rankfit_domino_forward, rankfit_group *, const struct rankfit_stage *,
         size_t, size_t, rankfit_stream);
FUNCTION(rankfit_status, rankfit_stream_fork, rankfit_group *, rankfit_stream, rankfit_stream *);
FUNCTION(rankfit_status, rankfit_stream_join, rankfit_group *, rankfit_stream);

#undef SYMBOL_VERSION
#define SYMBOL_VERSION "RANKFIT_0.2"
FUNCTION(void, rankfit_progress_wait, uint64_t);
FUNCTION(void, rankfit_progress_batch, int64_t);
FUNCTION(void, rankfit_progress_end_epoch, void);
FUNCTION(void, rankfit_progress_begin_collective, void);
FUNCTION(void, rankfit_progress_end_collective, void);
FUNCTION(void, rankfit_progress_limit_wait, double);
FUNCTION(void, rankfit_progress_add_collective, double);

FIXED(RANKFIT_OK, 0);
FIXED(RANKFIT_END_OF_DATA, 1);
FIXED(RANKFIT_ERROR_ARGUMENT, -1);
FIXED(RANKFIT_ERROR_SETUP, -2);
FIXED(RANKFIT_ERROR_MEMORY, -3);
FIXED(RANKFIT_ERROR_NOT_MEMBER, -4);
FIXED(RANKFIT_ERROR_TIMEOUT, -5);
FIXED(RANKFIT_ERROR_MISMATCH, -6);
FIXED(RANKFIT_ERROR_BACKEND, -7);
FIXED(RANKFIT_ERROR_GROUP_FAILED, -8);
FIXED(RANKFIT_SUM, 0);
FIXED(RANKFIT_AVERAGE, 1);
FIXED(RANKFIT_MIN, 2);
FIXED(RANKFIT_MAX, 3);
FIXED(RANKFIT_AXIS_TENSOR, 0);
FIXED(RANKFIT_AXIS_DATA, 1);
FIXED(RANKFIT_AXIS_PIPELINE, 2);
FIXED(RANKFIT_FLOAT8_MAX, 0);
FIXED(RANKFIT_FLOAT8_MOST_RECENT, 1);
FIXED(RANKFIT_WEIGH_TOKEN, 0);
FIXED(RANKFIT_WEIGH_SAMPLE, 1);
FIXED(RANKFIT_WEIGH_SQUARE, 2);
FIXED(RANKFIT_CHECK_CALLS, 1);
FIXED(RANKFIT_NO_SHORTCUTS, 2);
FIXED(RANKFIT_MAX_DIMENSIONS, 64);
FIXED(RANKFIT_MAX_KEY_BYTES, 4096);
FIXED(RANKFIT_HOST, -1);
FIXED(RANKFIT_FLOAT8_MAX_HISTORY_LEN, 65536);
FIXED(RANKFIT_FLOAT8_MAX_MARGIN, 32);
FIXED(RANKFIT_IGNORED_LABEL, -100);
FIXED(RANKFIT_SAMPLES_UNKNOWN, -1);

#ifdef __LP64__
MEMBER(rankfit_options, size, 0, 8);
MEMBER(rankfit_options, backend, 8, 8);
MEMBER(rankfit_options, timeout_seconds, 16, 8);
MEMBER(rankfit_options, device, 24, 4);
MEMBER(rankfit_options, flags, 28, 4);
MEMBER(rankfit_stats, size, 0, 8);
MEMBER(rankfit_stats, transfers, 8, 8);
MEMBER(rankfit_stats, bytes, 16, 8);
MEMBER(rankfit_stats, scratch_bytes, 24, 8);
MEMBER(rankfit_stats, wait_seconds, 32, 8);
MEMBER(rankfit_tensor, key, 0, 8);
MEMBER(rankfit_tensor, data, 8, 8);
MEMBER(rankfit_tensor, shape, 16, 8);
MEMBER(rankfit_tensor, dimensions, 24, 4);
MEMBER(rankfit_tensor, dtype, 28, 4);
MEMBER(rankfit_tensor, tag, 32, 4);
FIXED(sizeof(struct rankfit_tensor), 40);
MEMBER(rankfit_metric, name, 0, 8);
MEMBER(rankfit_metric, value, 8, 8);
FIXED(sizeof(struct rankfit_metric), 16);
MEMBER(rankfit_float8_delayed_config, size, 0, 8);
MEMBER(rankfit_float8_delayed_config, history_len, 8, 4);
MEMBER(rankfit_float8_delayed_config, scale_fn, 12, 4);
MEMBER(rankfit_float8_delayed_config, margin, 16, 4);
MEMBER(rankfit_float8_delayed_config, flags, 20, 4);
MEMBER(rankfit_float8_stats, size, 0, 8);
MEMBER(rankfit_float8_stats, nonfinite, 8, 8);
MEMBER(rankfit_float8_stats, history, 16, 8);
MEMBER(rankfit_float8_stats, history_count, 24, 4);
MEMBER(rankfit_float8_stats, scale, 28, 4);
MEMBER(rankfit_sampler_options, size, 0, 8);
MEMBER(rankfit_sampler_options, samples, 8, 8);
MEMBER(rankfit_sampler_options, seed, 16, 8);
MEMBER(rankfit_sampler_options, group_sizes, 24, 8);
MEMBER(rankfit_sampler_options, group_count, 32, 8);
MEMBER(rankfit_sampler_options, geometry, 40, 20);
MEMBER(rankfit_sampler_options, data_index, 60, 4);
MEMBER(rankfit_sampler_options, shuffle, 64, 1);
MEMBER(rankfit_position, epoch, 0, 8);
MEMBER(rankfit_position, step, 8, 8);
FIXED(sizeof(struct rankfit_position), 16);
MEMBER(rankfit_sampler_state, version, 0, 8);
MEMBER(rankfit_sampler_state, samples, 8, 8);
MEMBER(rankfit_sampler_state, global_batch_size, 16, 8);
MEMBER(rankfit_sampler_state, seed, 24, 8);
MEMBER(rankfit_sampler_state, shuffle, 32, 8);
MEMBER(rankfit_sampler_state, groups, 40, 8);
MEMBER(rankfit_sampler_state, epoch, 48, 8);
MEMBER(rankfit_sampler_state, step, 56, 8);
FIXED(sizeof(struct rankfit_sampler_state), 64);
MEMBER(rankfit_pack, length, 0, 8);
MEMBER(rankfit_pack, tokens, 8, 8);
MEMBER(rankfit_pack, labels, 16, 8);
MEMBER(rankfit_pack, padding, 24, 8);
MEMBER(rankfit_pack, boundaries, 32, 8);
MEMBER(rankfit_pack, boundary_count, 40, 8);
FIXED(sizeof(struct rankfit_pack), 48);
MEMBER(rankfit_forward, length, 0, 8);
MEMBER(rankfit_forward, tokens, 8, 8);
MEMBER(rankfit_forward, labels, 16, 8);
MEMBER(rankfit_forward, positions, 24, 8);
MEMBER(rankfit_forward, padding, 32, 8);
MEMBER(rankfit_forward, weights, 40, 8);
MEMBER(rankfit_forward, boundaries, 48, 8);
MEMBER(rankfit_forward, boundary_count, 56, 8);
MEMBER(rankfit_forward, max_length, 64, 8);
FIXED(sizeof(struct rankfit_forward), 72);
MEMBER(rankfit_stage, compute, 0, 8);
MEMBER(rankfit_stage, communicate, 8, 8);
MEMBER(rankfit_stage, context, 16, 8);
FIXED(sizeof(struct rankfit_stage), 24);
MEMBER(rankfit_mesh, tensor, 0, 4);
MEMBER(rankfit_mesh, data, 4, 4);
MEMBER(rankfit_mesh, pipeline, 8, 4);
FIXED(sizeof(struct rankfit_mesh), 12);
MEMBER(rankfit_geometry, global_batch_size, 0, 4);
MEMBER(rankfit_geometry, micro_batch_size, 4, 4);
MEMBER(rankfit_geometry, accumulation_steps, 8, 4);
MEMBER(rankfit_geometry, data_parallel_size, 12, 4);
MEMBER(rankfit_geometry, batch_size_per_rank, 16, 4);
FIXED(sizeof(struct rankfit_geometry), 20);
#endif

int main(void)
{
    static const struct {
        rankfit_dtype dtype;
        size_t size;
    } IN_ORDER[] = {
        {RANKFIT_FLOAT64, 8},   {RANKFIT_FLOAT32, 4},     {RANKFIT_FLOAT16, 2},
        {RANKFIT_BFLOAT16, 2},  {RANKFIT_INT64, 8},       {RANKFIT_INT32, 4},
        {RANKFIT_UINT8, 1},     {RANKFIT_BOOL, 1},        {RANKFIT_INT8, 1},
        {RANKFIT_INT16, 2},     {RANKFIT_UINT16, 2},      {RANKFIT_UINT32, 4},
        {RANKFIT_UINT64, 8},    {RANKFIT_FLOAT8_E4M3, 1}, {RANKFIT_FLOAT8_E5M2, 1},
        {RANKFIT_COMPLEX64, 8}, {RANKFIT_COMPLEX128, 16},
    };
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;
    struct rankfit_sampler_options sampler = RANKFIT_SAMPLER_OPTIONS_INIT;
    struct rankfit_float8_delayed_config config = RANKFIT_FLOAT8_DELAYED_CONFIG_INIT;

    EQUAL(options.size, sizeof(options));
    EQUAL(sampler.size, sizeof(sampler));
    EQUAL(config.size, sizeof(config));
    for (size_t i = 0; i < COUNT_OF(IN_ORDER); i++) {
        EQUAL(IN_ORDER[i].dtype, i);
        EQUAL(rankfit_dtype_size(IN_ORDER[i].dtype), IN_ORDER[i].size);
    }
    EQUAL(rankfit_dtype_size(-1), 0);
    return 0;
}
