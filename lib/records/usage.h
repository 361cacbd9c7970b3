/* What the monitor counts for a rank, and the report reads back. One table names the figures in a
 * `sample` line, so that the writer and the reader cannot disagree. */
#pragma once

#include <stddef.h>

struct rf_use {
    double cpu;      /* seconds */
    double cpu_wait; /* seconds ready to run, without a CPU */
    double bytes_read;
};

/* Totals so far, but for `memory`. What a process has used moves with it if it turns out to be a
 * rank. */
struct rf_usage {
    struct rf_use own, workers;
    /* A worker is active between two samples if it has run. One that is parked for a whole epoch
     * says nothing about why the GPU waits. */
    double active_seconds;  /* summed over the workers */
    double active_cpu;      /* in that time */
    double loading_seconds; /* with at least one active worker */
    double peak_memory;     /* bytes */
    double memory;          /* bytes, at the time of the sample */
    double most_workers;    /* at one time, active or not */
};

static const struct rf_usage_field {
    const char *key;
    size_t offset;
} rf_usage_fields[] = {
    {"cpu", offsetof(struct rf_usage, own.cpu)},
    {"cpu_wait", offsetof(struct rf_usage, own.cpu_wait)},
    {"read", offsetof(struct rf_usage, own.bytes_read)},
    {"worker_cpu", offsetof(struct rf_usage, workers.cpu)},
    {"worker_cpu_wait", offsetof(struct rf_usage, workers.cpu_wait)},
    {"worker_read", offsetof(struct rf_usage, workers.bytes_read)},
    {"active_seconds", offsetof(struct rf_usage, active_seconds)},
    {"active_cpu", offsetof(struct rf_usage, active_cpu)},
    {"loading_seconds", offsetof(struct rf_usage, loading_seconds)},
    {"peak_memory", offsetof(struct rf_usage, peak_memory)},
    {"memory", offsetof(struct rf_usage, memory)},
    {"workers", offsetof(struct rf_usage, most_workers)},
};

#define RF_USAGE_FIELDS (sizeof(rf_usage_fields) / sizeof(*rf_usage_fields))

static inline double *rf_usage_field(struct rf_usage *usage, size_t index)
{
    return (double *)(void *)((char *)usage + rf_usage_fields[index].offset);
}
