/*
 * These calls serve a training that is stopped and goes on later, as a candidate of `rankfit
 * search` is. They stop all ranks at the same step, and report the result. This header is part of
 * rankfit.h, whose rules hold.
 */
#ifndef RANKFIT_CANDIDATE_H
#define RANKFIT_CANDIDATE_H

#include "rankfit_collectives.h"

#ifdef __cplusplus
extern "C" {
#endif

/* From now on the signal only requests a stop. It replaces the signal's handler, and may be called
 * for several. Call it before rankfit_init(), so that an early signal is kept too. After an error
 * the handler is as it was. */
rankfit_status rankfit_stop_on_signal(int signal_number);

/* Requests a stop, for good. Any thread, and a signal handler of your own, may call it. */
void rankfit_request_stop(void);

/* Sets *stop on every member if any of them has had a request, so all see it at the same call. It
 * blocks, for an all-reduce of four bytes after the work on `stream`. After an error *stop is
 * false. */
rankfit_status rankfit_should_stop_now(rankfit_group *group, rankfit_stream stream, bool *stop);

/* The same for each step of a loop. On NCCL it only queues the all-reduce, and gives the result of
 * the previous call's. So a request shows one call later, and the GPU never runs out of work. */
rankfit_status rankfit_should_stop(rankfit_group *group, rankfit_stream stream, bool *stop);

struct rankfit_metric {
    const char *name; /* in UTF-8 */
    double value;
};

/* Writes the file that RANKFIT_RESULT names, whole or not at all; without that variable, nothing.
 * Call it once the checkpoint is saved. If several ranks do, the file has each metric's mean.
 * `paused` says that the target is not reached. A value that is not finite is written as NaN,
 * Infinity or -Infinity. After an error an earlier file is as it was. */
rankfit_status rankfit_write_result(const struct rankfit_metric *metrics, size_t count,
                                    bool paused);

/* Adds a rank's metrics to the result, which has each one's mean over the ranks that gave it. The
 * weight is 0 or more, such as the samples that the rank has validated. No rank waits for another
 * to call. The result appears with rank 0's call, so only that must come after the checkpoint. */
rankfit_status rankfit_write_rank_result(int rank, const struct rankfit_metric *metrics,
                                         size_t count, double weight);

#ifdef __cplusplus
}
#endif

#endif
