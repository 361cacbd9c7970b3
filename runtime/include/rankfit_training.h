/*
 * These calls keep a training the same at any world size: they cover batch geometry, the sampler,
 * packing and overlap. This header is part of rankfit.h, whose rules hold. Only the functions that
 * take a group need a backend, and all arrays here are in host memory.
 */
#ifndef RANKFIT_TRAINING_H
#define RANKFIT_TRAINING_H

#include "rankfit_collectives.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Like rankfit_geometry_solve(), but what the members leave open comes from the job: the
 * data-parallel size from the rank variables, then RANKFIT_GLOBAL_BATCH and RANKFIT_MICRO_BATCH.
 * After an error `geometry` is untouched. */
rankfit_status rankfit_geometry_resolve(struct rankfit_geometry *geometry);

/* ---- The sampler ----
 *
 * Each optimizer step holds the same samples at every world size and micro-batch size. What does
 * not fill a step is left out, and differs from epoch to epoch. A sampler never changes, so any
 * number of threads may use it, and its memory does not grow with the samples.
 */

typedef struct rankfit_sampler rankfit_sampler;

/* Start from RANKFIT_SAMPLER_OPTIONS_INIT. Later versions add members at the end. */
struct rankfit_sampler_options {
    size_t size;
    uint64_t samples;
    uint64_t seed;
    /* Runs of consecutive samples that never share a step. They add up to `samples`, and are
     * copied. NULL: one group. */
    const uint64_t *group_sizes;
    size_t group_count;
    struct rankfit_geometry geometry; /* a data-parallel size of 0 is the job's; see above */
    int data_index;                   /* the rank among the data-parallel ones; -1: the job's */
    bool shuffle;
};

/* clang-format off */
#define RANKFIT_SAMPLER_OPTIONS_INIT \
    {sizeof(struct rankfit_sampler_options), 0, 0, NULL, 0, {0, 0, 0, 0, 0}, -1, true}
/* clang-format on */

/* Free *sampler with rankfit_sampler_destroy(). After an error it is NULL. */
rankfit_status rankfit_sampler_create(const struct rankfit_sampler_options *options,
                                      rankfit_sampler **sampler);
void rankfit_sampler_destroy(rankfit_sampler *sampler); /* takes NULL */

/* The sampler owns the geometry, until it is destroyed. */
const struct rankfit_geometry *rankfit_sampler_geometry(const rankfit_sampler *sampler);
int rankfit_sampler_data_index(const rankfit_sampler *sampler);
uint64_t rankfit_sampler_steps_per_epoch(const rankfit_sampler *sampler);

/* Where a training is: before optimizer step `step` of epoch `epoch`, both counted from 0. */
struct rankfit_position {
    uint64_t epoch;
    uint64_t step;
};

/* Writes this rank's micro_batch_size samples for one microstep of a step. Gradients are exchanged
 * after the microstep accumulation_steps - 1. After an error `indices` is untouched. */
rankfit_status rankfit_sampler_indices(const rankfit_sampler *sampler,
                                       struct rankfit_position position, uint32_t microstep,
                                       uint64_t *indices);

/* Eight numbers to store in a checkpoint. They are the same on every rank. */
struct rankfit_sampler_state {
    uint64_t version; /* 1 */
    uint64_t samples;
    uint64_t global_batch_size;
    uint64_t seed;
    uint64_t shuffle;
    uint64_t groups; /* a digest of their sizes; 0 for one group */
    uint64_t epoch;
    uint64_t step;
};

/* The end of an epoch is saved as the start of the next. After an error *state is untouched. */
rankfit_status rankfit_sampler_save(const rankfit_sampler *sampler,
                                    struct rankfit_position position,
                                    struct rankfit_sampler_state *state);

/* Gives the saved position, at any world size and micro-batch size. It refuses the state of a
 * sampler whose steps hold other samples, and *position is then untouched. */
rankfit_status rankfit_sampler_restore(const rankfit_sampler *sampler,
                                       const struct rankfit_sampler_state *state,
                                       struct rankfit_position *position);

/* ---- Packing ---- */

/* The label of a token that has no loss, as in PyTorch. */
#define RANKFIT_IGNORED_LABEL (-100)

/* Sequences laid end to end. */
struct rankfit_pack {
    size_t length; /* in tokens, with the padding */
    const int64_t *tokens;
    const int64_t *labels; /* what each token is to predict; NULL: the next of its sequence */
    const bool *padding;   /* true where a token is padding; may be NULL */
    /* 0, and the end of each sequence. What follows the last is padding. NULL: one sequence. */
    const int32_t *boundaries;
    size_t boundary_count;
};

/* The input of one forward pass. The arrays are the caller's, and all but `boundaries` have an
 * element for each token. */
struct rankfit_forward {
    size_t length;
    int64_t *tokens;
    int64_t *labels;    /* RANKFIT_IGNORED_LABEL at padding */
    int64_t *positions; /* from 0 in each sequence, not counting padding, which has 0 */
    bool *padding;
    float *weights; /* for rankfit_loss_weights(); joining leaves it alone */
    /* Padding at the end of a pack is a sequence of its own here, so that attention keeps it apart.
     * Empty sequences are left out. */
    int32_t *boundaries;
    size_t boundary_count;
    size_t max_length; /* of a sequence */
};

/* Joins packs. On entry, `length` and `boundary_count` of `forward` say how much room its arrays
 * have; the packs' boundary counts (2 for NULL) and 1 more always suffice. After an error `forward`
 * is untouched. */
rankfit_status rankfit_join_packs(const struct rankfit_pack *packs,
                                  size_t packed_samples_per_forward,
                                  struct rankfit_forward *forward);

/* What a labelled token weighs before normalising, in a sequence that has n of them. */
typedef enum rankfit_weighting {
    RANKFIT_WEIGH_TOKEN = 0,  /* 1 */
    RANKFIT_WEIGH_SAMPLE = 1, /* 1 / n */
    RANKFIT_WEIGH_SQUARE = 2, /* 1 / sqrt(n) */
} rankfit_weighting;

/* Fills in `weights` for all microsteps of a step from their `labels` and `boundaries`, so that
 * they add up to 1 over the data-parallel `group`; or to 0, if no rank has a label. The loss is
 * then the sum of weight x token loss, and gradients are summed over the ranks. It blocks, for one
 * all-reduce. After an error the weights are untouched. */
rankfit_status rankfit_loss_weights(rankfit_group *group, const struct rankfit_forward *microsteps,
                                    size_t count, rankfit_weighting weighting,
                                    rankfit_stream stream);

/* Its two halves, for an all-reduce of your own: this rank's weight before normalising, and the
 * weights divided by the total of all ranks. */
rankfit_status rankfit_weight_sum(const struct rankfit_forward *microsteps, size_t count,
                                  rankfit_weighting weighting, double *sum);
rankfit_status rankfit_fill_weights(const struct rankfit_forward *microsteps, size_t count,
                                    rankfit_weighting weighting, double total);

/* ---- Overlap ---- */

/* One part of a forward pass. Its functions return RANKFIT_OK, or a status that ends the pass. */
struct rankfit_stage {
    /* Works on one pack, on `stream`. The pack's earlier collectives are done by then, in the
     * stream's order. */
    rankfit_status (*compute)(void *context, size_t pack, rankfit_stream stream);
    /* Starts the collective that follows, on `stream`, and leaves it in *work, which the library
     * waits for and frees. May be NULL. */
    rankfit_status (*communicate)(void *context, size_t pack, rankfit_stream stream,
                                  rankfit_work **work);
    void *context;
};

/* Takes every pack through the stages, in turns, so that one pack's collective runs while the next
 * computes. Packs need buffers of their own. On NCCL the collectives get a second stream. It
 * returns when they have all ended, also after an error. */
rankfit_status rankfit_domino_forward(rankfit_group *group, const struct rankfit_stage *stages,
                                      size_t stage_count, size_t pack_count, rankfit_stream stream);

/* For a schedule of your own. A fork gives the group's second stream, on which new work follows
 * what is on `stream` now. After a join, new work on `stream` follows what is on the second.
 * Neither makes the host wait, and on MPI they do nothing. The group owns the second stream, until
 * it is destroyed. */
rankfit_status rankfit_stream_fork(rankfit_group *group, rankfit_stream stream,
                                   rankfit_stream *second);
rankfit_status rankfit_stream_join(rankfit_group *group, rankfit_stream stream);

#ifdef __cplusplus
}
#endif

#endif
