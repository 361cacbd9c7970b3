/* This asks NVIDIA's driver how many GPUs this machine has, and which CPUs are near each. Without a
 * driver there are simply none. */
#pragma once

#include "lib/node/binding.h"

/* 0 without a driver. False if there is a driver and it does not work. */
bool rf_nvml_count_gpus(uint32_t *count, struct rf_message *error);

/* Sets `near_gpu` of rank i from id i of `ids`, under `order`. Those are the ranks'
 * CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL. Leaves what it cannot find out. */
void rf_nvml_locate_gpus(const char *ids, const char *order, struct rf_binding *binding);
