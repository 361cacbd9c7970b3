/* Gathers the jobs that the totals count, from the summaries in every folder that the caller may
 * read. Other users wrote those, and one of them must not be able to spoil the rest. So a child
 * process does the reading, with a limit on its memory and on the CPU time that each user may cost,
 * and if it dies another goes on with the next user. Figures that no job can have are left out. */
#pragma once

#include "lib/report/verdict/ledger.h"

enum {
    RF_TOTALS_SECONDS_PER_USER = 10,
    /* Users' records name the partitions, so this bounds the rows and Prometheus's series. */
    RF_TOTALS_PARTITIONS_PER_USER = 50
};

#define RF_OTHER_PARTITIONS "(other)"

/* It lies in memory that the child shares, so it holds its texts, which are printable or "". */
struct rf_counted_job {
    uint32_t id;
    const char *user; /* the folder's owner */
    char cluster[64], name[128], partition[128], diagnosis[32];
    enum rf_job_state state;
    double start, end, gpus, lost_seconds, joules;
    struct rf_ledger ledger;
    enum rf_job_reading {
        RF_READING_UNFINISHED,
        RF_READING_NO_JOB, /* or one that began too early */
        RF_READING_IMPOSSIBLE,
        RF_READING_COUNTED
    } reading;
    bool is_begun; /* It is the first job of a user whom a child has come to. */
};

struct rf_counted_jobs {
    double since;
    struct rf_counted_job *items;
    size_t count, room;
    struct rf_left_out {
        const char *user;
        size_t unfinished, impossible;
    } * left_out;
    size_t left_out_count;
    size_t unreadable; /* of the users' folders */
    struct rf_named_user {
        uid_t id;
        char *name;
    } * users;
    size_t user_count;
};

/* Finds the jobs that began at `since` or later. After true, the caller clears them. */
bool rf_counted_jobs_find(double since, struct rf_counted_jobs *jobs, struct rf_message *error);
void rf_counted_jobs_clear(struct rf_counted_jobs *jobs);
