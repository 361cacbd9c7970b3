/* The limits that Slurm's accounting sets for one job: those of its partition's QOS, of its own
 * QOS and of its user's association. A job above one of them would wait for ever. */
#pragma once

#include "planner/request/job_flags.h"
#include "planner/request/site_partition.h"

enum rf_quota_kind {
    RF_PER_NODE,
    RF_PER_JOB,
    RF_PER_USER,
    RF_PER_ACCOUNT,
    RF_PER_GROUP,
    RF_QUOTA_KINDS
};

enum rf_resource {
    RF_CPUS,
    RF_GPUS,
    RF_NODES,
    RF_MEMORY, /* MiB */
    RF_RESOURCES
};

/* Slurm's names of the resources, in the order of their enum. */
#define RF_RESOURCE_NAMES "cpu|gres/gpu|node|mem"

/* A limit that is not set is RF_UNSET. */
struct rf_quota {
    uint32_t most[RF_QUOTA_KINDS][RF_RESOURCES];
};

struct rf_qos {
    char name[RF_NAME_SIZE];
    bool overrides_partition_qos;
    bool overrides_max_nodes;
    bool overrides_min_nodes;
    struct rf_quota quota;
};

struct rf_association {
    uint32_t user;
    bool is_default;
    char account[RF_NAME_SIZE];
    char partition[RF_NAME_SIZE]; /* empty if it is for all */
    char qos[RF_NAME_SIZE];       /* of a job that names none; empty for Slurm's "normal" */
    struct rf_quota quota;
};

struct rf_accounting {
    struct rf_qos *qos;
    struct rf_association *associations;
    uint32_t qos_count;
    uint32_t association_count;
};

/* Those that hold for one job in one partition, in the order in which Slurm asks them. */
struct rf_job_quotas {
    const struct rf_qos *qos[2];
    const struct rf_association *association;
    const struct rf_qos *own_qos;
};

void rf_quota_clear(struct rf_quota *quota);
/* The lookups need this order. */
void rf_accounting_sort(struct rf_accounting *accounting);
struct rf_job_quotas rf_quotas_find(const struct rf_accounting *accounting, const char *partition,
                                    const char *partition_qos, const struct rf_job_flags *flags);
/* The tightest limit on a resource, for a node of the job or for all of it. */
struct rf_limit rf_quotas_limit(const struct rf_job_quotas *quotas, enum rf_resource resource,
                                bool per_node);
