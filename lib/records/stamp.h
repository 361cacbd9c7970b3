/* A stamp tells whether a job's records have changed, at a fraction of the cost of reading them. */
#pragma once

#include <dirent.h>
#include <stdint.h>

/* The files that begin like this are a job's summary and its drafts, and no part of its records. */
#define RF_SUMMARY_FILE "summary.json"

struct rf_stamp {
    uint64_t entries; /* of the job's own folder; each launch and each end adds one */
    uint64_t bytes;   /* of all its records */
    uint64_t changed; /* when the last of them was written, in microseconds of Unix time */
};

/* NULL unless `path` is a folder, and no link to one. */
DIR *rf_folder_open(const char *path);
/* This is the stamp's `entries`, for which it looks at no file. */
uint64_t rf_stamp_entries(DIR *job);
struct rf_stamp rf_stamp_of(DIR *job);
