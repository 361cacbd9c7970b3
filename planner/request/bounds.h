/* The planner runs inside slurmctld on numbers that any user can send. These bounds keep its work
 * small, and its products within 32 bits. */
#pragma once

enum {
    RF_MAX_WORLDS = 1024,
    RF_MAX_RANKS = 65536, /* over all worlds */
    RF_MAX_WORKERS = 1024,
    RF_MAX_RANK_CPUS = 1024,
    RF_MAX_BATCH = 1000000000,
    RF_MAX_OPTION_LENGTH = 8192,
    RF_MAX_GPUS_PER_NODE = 64,
    RF_MAX_CPUS_PER_NODE = 16384,
    RF_MAX_THREADS_PER_CORE = 16,
    RF_MAX_LISTED_PARTITIONS = 16, /* in one job's --partition */
    RF_MAX_OFFERS = 256,           /* shapes of node, added up over those partitions */
    RF_MAX_LISTED_NODES = 1 << 16, /* in --nodelist or --exclude */
    RF_MAX_NODE_LIST = 1 << 16,    /* characters of such a list */
    RF_MAX_SITE_LINES = 1024,      /* partition lines in rankfit.conf */
    RF_MAX_SITE_BYTES = 1 << 20,
    RF_MAX_EFFORT = 1 << 24, /* of the search for one job's layout; see placement.h */
    RF_NAME_SIZE = 64,       /* of a partition or a GPU type, with its terminator */
    RF_HOST_SIZE = 256,
};
