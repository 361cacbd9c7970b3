/* Which GPU a rank is on, and how the ranks of a step keep off GPUs that a search distrusts.
 *
 * A step cannot name its GPUs. So one that has to avoid some asks for that many more, and its ranks
 * hide those that they do not use. In a step a GPU's name is NODE:INDEX, by Slurm's index on the
 * node, and elsewhere it is the id in CUDA_VISIBLE_DEVICES or its like. */
#pragma once

#include "lib/base/text.h"

/* This has the names of the GPUs to avoid, with commas between them. */
#define RF_AVOIDED_GPUS_VARIABLE "RANKFIT_WORLD_AVOIDED"

/* Says whether `list`, which has commas between its names, has that one. */
bool rf_gpu_is_among(struct rf_span gpu, const char *list);
/* Leaves those of its step's GPUs visible to this process that have a bit in `kept`. */
void rf_rank_keep_gpus(uint64_t kept);
/* Leaves `count` of its step's GPUs visible to this process. */
void rf_rank_avoid_gpus(uint32_t count);
/* Gives an empty name to a rank without a GPU. */
struct rf_message rf_rank_gpu_name(bool is_step, uint32_t local_rank);
