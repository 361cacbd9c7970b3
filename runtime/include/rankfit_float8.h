/*
 * These calls cast tensors to 8-bit floats and back, choose their scales, and all-gather shards at
 * one byte per element. Include rankfit.h, whose rules hold here too.
 *
 * Types    A `format` is RANKFIT_FLOAT8_E4M3 (largest value 448) or RANKFIT_FLOAT8_E5M2 (57344).
 *          A `dtype` is RANKFIT_FLOAT32, RANKFIT_FLOAT16 or RANKFIT_BFLOAT16. The amax of a tensor
 *          is its largest magnitude.
 * Memory   A `device` is a CUDA device, or RANKFIT_HOST. Values, codes, scales and amax are all in
 *          that device's memory, and do not overlap. On a GPU a call returns once its work is on
 *          `stream`, unless it says that it blocks, and makes that GPU the thread's current device.
 *          The buffers stay the caller's, and must stay allocated until that work has ended.
 */
#include "rankfit_collectives.h"

#ifndef RANKFIT_FLOAT8_H
#define RANKFIT_FLOAT8_H

#ifdef __cplusplus
extern "C" {
#endif

/* The device of host memory. It is what rankfit_group_device() gives on MPI. */
#define RANKFIT_HOST (-1)

/* ---- Casts under a given scale ---- */

/* *amax is 0 for no values, and NaN if any value is. */
rankfit_status rankfit_float8_amax(int device, const void *values, size_t count,
                                   rankfit_dtype dtype, float *amax, rankfit_stream stream);

/* Each code is value x *scale in float32, clamped to the format's range and rounded to nearest
 * even. A NaN gives 0x7f. */
rankfit_status rankfit_float8_encode(int device, const void *values, uint8_t *codes, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream);

/* The way back: each value is code / *scale in float32, rounded to `dtype`. */
rankfit_status rankfit_float8_decode(int device, const uint8_t *codes, void *values, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream);

/* The code that runs on the host: "avx512", "avx2" or "portable". It is the first that the CPU has,
 * or the one that RANKFIT_FLOAT8_CPU names. NULL, with an error, if that cannot run. */
const char *rankfit_float8_cpu_path(void);

/* ---- Scaling ----
 *
 * A scaling chooses the scales for one tensor of a model, step after step:
 *
 *     scale = largest value / max(amax, 1e-12), at most 65504 for float16 values, then / 2^margin
 *
 * Delayed scaling takes the amax from earlier steps, so a cast reads its values once. Until its
 * history has an entry, each cast measures its own values first. Dynamic scaling always does.
 * A NaN or infinite amax is counted, and changes neither history nor scale; with no finite amax to
 * go by, the scale is 1.
 *
 * Use a scaling from one thread at a time, and on one stream or on streams that you have ordered.
 */
typedef struct rankfit_float8_scaling rankfit_float8_scaling;

typedef enum rankfit_float8_scale_fn {
    RANKFIT_FLOAT8_MAX = 0,         /* the largest amax in the history */
    RANKFIT_FLOAT8_MOST_RECENT = 1, /* the newest */
} rankfit_float8_scale_fn;

#define RANKFIT_FLOAT8_MAX_HISTORY_LEN 65536
#define RANKFIT_FLOAT8_MAX_MARGIN 32

/* Start from RANKFIT_FLOAT8_DELAYED_CONFIG_INIT. Later versions add members at the end. */
struct rankfit_float8_delayed_config {
    size_t size;
    int history_len; /* the steps whose amax is kept, from 1 */
    rankfit_float8_scale_fn scale_fn;
    int margin;     /* from 0 */
    uint32_t flags; /* 0 */
};

/* clang-format off */
#define RANKFIT_FLOAT8_DELAYED_CONFIG_INIT \
    {sizeof(struct rankfit_float8_delayed_config), 16, RANKFIT_FLOAT8_MAX, 0, 0}
/* clang-format on */

/* `config` is copied, and may be NULL for the defaults. They block. After an error *scaling is
 * NULL. Free it with rankfit_float8_scaling_destroy(). A scaling belongs to no group, and may
 * outlive the world. */
rankfit_status rankfit_float8_delayed_create(const struct rankfit_float8_delayed_config *config,
                                             rankfit_dtype format, int device,
                                             rankfit_float8_scaling **scaling);
rankfit_status rankfit_float8_dynamic_create(rankfit_dtype format, int device,
                                             rankfit_float8_scaling **scaling);

void rankfit_float8_scaling_destroy(rankfit_float8_scaling *scaling); /* takes NULL */

/* Encodes `values`, and writes the scale that it used to *scale. Under delayed scaling the same
 * pass measures them for the next sync. */
rankfit_status rankfit_float8_cast(rankfit_float8_scaling *scaling, const void *values,
                                   uint8_t *codes, size_t count, rankfit_dtype dtype, float *scale,
                                   rankfit_stream stream);

/* Measures `values` for the next sync, without a cast. A dynamic scaling then keeps the scale from
 * that sync until the following one, so its casts and all-gathers measure nothing. */
rankfit_status rankfit_float8_observe(rankfit_float8_scaling *scaling, const void *values,
                                      size_t count, rankfit_dtype dtype, rankfit_stream stream);

/* Ends a step of `count` scalings with one all-reduce. For each, the largest amax that any member
 * has measured since the last sync enters the history, and all members then have the same scale.
 * Every member passes matching scalings in the same order, on the group's device.
 *
 * `work` is as for the collectives, but on MPI the call always blocks. After an error the scalings
 * are as they were; after one from rankfit_wait() their newest amax is undefined. */
rankfit_status rankfit_float8_sync(rankfit_group *group, rankfit_float8_scaling *const *scalings,
                                   size_t count, rankfit_stream stream, rankfit_work **work);

/* The same on one rank, for scalings of one device. It needs no world. */
rankfit_status rankfit_float8_sync_alone(rankfit_float8_scaling *const *scalings, size_t count,
                                         rankfit_stream stream);

/* Casts every member's `shard` under one scale, and gives `codes` all of them in rank order.
 *
 * That is one transfer if the last sync was over `group` or the world, and came after an observe
 * or, under delayed scaling, an all-gather. Otherwise an all-reduce of 8 bytes settles the scale
 * first, and on MPI even an asynchronous call waits for that. So the members must have made the
 * same observes, syncs and loads. */
rankfit_status rankfit_float8_all_gather(rankfit_group *group, rankfit_float8_scaling *scaling,
                                         const void *shard, uint8_t *codes, size_t shard_count,
                                         rankfit_dtype dtype, float *scale, rankfit_stream stream,
                                         rankfit_work **work);

/* ---- Many tensors at once ----
 *
 * Each call gives what its namesake above would give for each tensor. On a GPU, up to 64 tensors of
 * one type and format share a kernel launch. All arguments are checked before any work starts, but
 * not that one tensor's output overlaps no buffer of another. The lists themselves are on the host,
 * and are free again when the call returns.
 */
struct rankfit_float8_tensor {
    void *values;   /* written only by a decode */
    uint8_t *codes; /* an observe ignores these two */
    float *scale;
    size_t count;
    rankfit_dtype dtype;
};

rankfit_status rankfit_float8_encode_many(int device, const struct rankfit_float8_tensor *tensors,
                                          size_t count, rankfit_dtype format,
                                          rankfit_stream stream);
rankfit_status rankfit_float8_decode_many(int device, const struct rankfit_float8_tensor *tensors,
                                          size_t count, rankfit_dtype format,
                                          rankfit_stream stream);

/* Each tensor has a scaling of its own, and all are on one device. */
rankfit_status rankfit_float8_cast_many(rankfit_float8_scaling *const *scalings,
                                        const struct rankfit_float8_tensor *tensors, size_t count,
                                        rankfit_stream stream);
rankfit_status rankfit_float8_observe_many(rankfit_float8_scaling *const *scalings,
                                           const struct rankfit_float8_tensor *tensors,
                                           size_t count, rankfit_stream stream);

/* ---- A scaling's state. These block, and their buffers are on the host. ---- */

/* Set `size` first; later versions add members at the end. */
struct rankfit_float8_stats {
    size_t size;
    uint64_t nonfinite;   /* how often an amax was left out for being NaN or infinite */
    const float *history; /* oldest first; the scaling owns it, until its next call */
    int history_count;
    float scale; /* what the history gives for float32 values */
};

rankfit_status rankfit_float8_scaling_stats(rankfit_float8_scaling *scaling,
                                            struct rankfit_float8_stats *stats,
                                            rankfit_stream stream);

/* Gives the state as *size bytes from malloc(), for the caller to free. They depend on neither
 * rank, world size nor device, and every later release can load them. After an error *state is
 * NULL. */
rankfit_status rankfit_float8_save(rankfit_float8_scaling *scaling, void **state, size_t *size,
                                   rankfit_stream stream);

/* Replaces the state with one saved from a scaling of the same kind and format. The configuration
 * stays, and a shorter history keeps the newest entries. A state that is damaged, or from a newer
 * release, gives ARGUMENT and changes nothing. */
rankfit_status rankfit_float8_load(rankfit_float8_scaling *scaling, const void *state, size_t size,
                                   rankfit_stream stream);

#ifdef __cplusplus
}
#endif

#endif
