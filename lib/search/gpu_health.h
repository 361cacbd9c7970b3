/* What a search has learnt of its GPUs from the tries that ran on them.
 *
 * A crash alone does not say whether the candidate or the GPU is at fault. It makes the GPU a
 * suspect, and the next try avoids all suspects. If that try succeeds, the GPU stands accused, and
 * its next crash sets it aside. Any success on a GPU clears it.
 *
 * GPUs have the names of lib/launch/rank_gpu.h, and `gpus` has commas between such names. */
#pragma once

#include "lib/search/state.h"

enum rf_suspicion {
    RF_GPU_CLEAR,
    RF_GPU_SUSPECT,
    RF_GPU_ACCUSED,
    RF_GPU_SET_ASIDE
};

/* `crash_gpus` are those on which the same attempt had crashed before. */
void rf_health_note_success(struct rf_search *search, const char *gpus, const char *crash_gpus);
/* Returns whether the crash speaks against the candidate, as the GPU is known to work. */
bool rf_health_note_crash(struct rf_search *search, const char *gpu);
/* Clears those of the GPUs that have ever worked, as the crashes on them were a candidate's own. */
void rf_health_acquit(struct rf_search *search, const char *gpus);
/* Gives every GPU a new chance. */
void rf_health_forgive(struct rf_search *search);

/* Returns the GPUs that are under at least that suspicion, for the caller to free. */
char *rf_health_list(const struct rf_search *search, enum rf_suspicion least);
