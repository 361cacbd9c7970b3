/* Fitting a search's worlds into the free GPUs of its job's nodes. CPUs and memory go with the GPUs
 * in equal shares, so a count of free GPUs for each node is all that has to be kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A world lies evenly on as few nodes as it can, and on at most one more than its size needs. 0 if
 * it cannot lie on such nodes at all. */
uint32_t rf_free_gpus_ranks_per_node(uint32_t world_size, uint32_t gpus_per_node);

/* How many worlds of that size fit at once into the nodes' `free` GPUs. */
uint32_t rf_free_gpus_room(const uint32_t *free, uint32_t node_count, uint32_t gpus_per_node,
                           uint32_t world_size);

/* Takes a world's GPUs from the fullest nodes that have them, to keep others whole, and marks those
 * nodes in `taken`. False, with nothing changed, if it does not fit. */
bool rf_free_gpus_take(uint32_t *free, uint32_t node_count, uint32_t gpus_per_node,
                       uint32_t world_size, bool *taken);
