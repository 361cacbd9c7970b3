/* This reads GPUs in the ways that they are written: as a count with a type, in Slurm's flags and
 * resource lists of any release, and as the list of ids in variables such as
 * CUDA_VISIBLE_DEVICES. */
#pragma once

#include "lib/base/text.h"
#include "planner/request/bounds.h"

struct rf_gpus {
    bool named; /* the text speaks of GPUs, if only of zero */
    bool mixed; /* of several types; `type` is then empty */
    uint32_t count;
    char type[RF_NAME_SIZE];
};

enum rf_gpu_spelling {
    RF_GPUS_AMONG_RESOURCES, /* gpu:a100:4,nvme:1 or gres/gpu=4 or gres:gpu:4 */
    RF_GPUS_ALONE,           /* also a100:4 and 4, as in --gpus */
};

/* A `text` of NULL names no GPUs. False if a count or a type is out of bounds. */
bool rf_gpus_parse(const char *text, enum rf_gpu_spelling spelling, struct rf_gpus *gpus);
/* Takes the next GPU entry off a list; false at its end. An unreadable one is not `named`. */
bool rf_gpus_next(struct rf_span *rest, enum rf_gpu_spelling spelling, struct rf_gpus *entry);

/* Whether the type names a MIG profile, as h100_1g.10gb does. */
bool rf_gpu_type_is_slice(const char *type);

/* The variables that list a process's GPUs, NULL-terminated. Their ids are opaque. */
extern const char *const rf_visible_gpu_variables[];

uint32_t rf_visible_gpu_count(const char *ids);
/* Ids `first` to `first + count - 1`, with their commas; empty if there are not that many. */
struct rf_span rf_visible_gpu_range(const char *ids, uint32_t first, uint32_t count);
