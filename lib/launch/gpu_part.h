/* How a rank that shares its GPU with others keeps to its own part of the node.
 *
 * Slurm gives a GPU to one step only, and steps that overlap all get the first GPU and may get the
 * same CPUs. So such a rank's step overlaps the job's whole part of the node, and the rank then
 * narrows itself down to one GPU and to its share of that GPU's CPUs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rf_gpu_part {
    uint32_t gpu;   /* among those that the rank sees at first */
    uint32_t place; /* on that GPU */
    uint32_t places;
};

/* Binds this process to its share of the CPUs that it has, which are those of its GPU. */
void rf_gpu_part_bind(struct rf_gpu_part part);
/* Sets a variable, for the rank of a step that this process starts. */
void rf_gpu_part_hand_on(struct rf_gpu_part part, uint32_t gpus_per_node);
/* Narrows a rank down if it was handed a part, and returns whether it was. */
bool rf_gpu_part_take(void);
