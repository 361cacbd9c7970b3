/*
 * Through these calls a training says when it waits for data and when it computes, so that
 * `rankfit report` can show where its time went. This header is part of rankfit.h.
 *
 *     rankfit_progress_wait(epoch);
 *     batch = next_batch();
 *     rankfit_progress_batch(batch->count);
 *     ... the step ...
 *     rankfit_progress_end_epoch();       after the loop, before validation and checkpoints
 *
 * These calls need no rankfit_init() and cannot fail. They record only if RANKFIT_RECORDS names a
 * folder at the first rankfit_progress_wait(), and never in a child forked after that. What cannot
 * be written is left out. The process has one account, which any thread may add to.
 */
#ifndef RANKFIT_PROGRESS_H
#define RANKFIT_PROGRESS_H

#include "rankfit_collectives.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RANKFIT_SAMPLES_UNKNOWN (-1)

/* The step before is over, and the wait for a batch of `epoch` begins. Another number than before
 * ends that epoch. The calling thread is the training thread: outside a wait for data, the time
 * that it waits in the library's collectives counts as collectives. */
void rankfit_progress_wait(uint64_t epoch);

/* The batch is there, with this rank's `samples` or RANKFIT_SAMPLES_UNKNOWN, and compute begins.
 * Outside an epoch it does nothing. */
void rankfit_progress_batch(int64_t samples);

/* Writes the epoch's record. Nothing counts until the next rankfit_progress_wait(), which may go on
 * with the same epoch. exit() does the same. */
void rankfit_progress_end_epoch(void);

/* The time between these counts as collectives, for those of another library. Pairs may nest.
 * During a wait for data it stays data. */
void rankfit_progress_begin_collective(void);
void rankfit_progress_end_collective(void);

/* ---- For a GPU that runs behind the host. A step that ends synchronised needs neither. ---- */

/* The GPU has stood idle for only `seconds` of the wait or marked collective that is about to end.
 * The rest of it, which queued work has hidden, counts as compute. */
void rankfit_progress_limit_wait(double seconds);

/* Counts `seconds` of this epoch's compute as collectives, as measured by events on a stream. */
void rankfit_progress_add_collective(double seconds);

#ifdef __cplusplus
}
#endif

#endif
