#include "plugin/job_submit/cluster_copy.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <slurm/spank.h>

#include "lib/base/clock.h"
#include "plugin/job_submit/slurm_tables.h"
#include "plugin/slurm_release.h"

/* In seconds. Loading takes at most a hundredth of the time, or a tenth while things change. */
static const double TICK = 0.1, SHORTEST_PERIOD = 5, LONGEST_PERIOD = 300, LONGEST_LAG = 10;
static const double PERIOD_PER_LOAD = 100, PAUSE_PER_LOAD = 10, LONGEST_PAUSE = 2;

static struct {
    pthread_mutex_t lock;
    struct rf_cluster *cluster;
    time_t changed;      /* the last change that it is sure to have */
    double behind_since; /* when a job first found it behind; 0 if none has */
    bool is_wanted;
    bool has_thread;
} copy = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* What only the thread knows. */
struct loader {
    double ended, took;
    bool is_settled; /* Slurm's times are whole seconds, so a second change may share one. */
    bool has_failed;
};

static time_t time_of(const time_t *update)
{
    return update ? __atomic_load_n(update, __ATOMIC_RELAXED) : 0;
}

static time_t last_change(void)
{
    time_t partitions = time_of(&last_part_update), reservations = time_of(&last_resv_update);

    return partitions > reservations ? partitions : reservations;
}

static bool is_behind(void)
{
    return !copy.cluster || copy.changed != last_change();
}

static void report(const struct rf_cluster *old, const struct rf_cluster *new)
{
    if (!old || old->node_count != new->node_count || old->shape_count != new->shape_count ||
        old->partition_count != new->partition_count)
        slurm_info("rankfit: plans for nodes=%u gpu_shapes=%u partitions=%u", new->node_count,
                   new->shape_count, new->partition_count);
}

static void load(struct loader *loader)
{
    time_t changed = last_change();
    double start = rf_steady_seconds();
    bool is_settled = time(NULL) != changed;
    struct rf_cluster *cluster = rf_cluster_load(), *old;

    if (!cluster && !loader->has_failed)
        slurm_info("rankfit: cannot read the cluster yet, and will try again: %s",
                   slurm_strerror(errno));
    *loader = (struct loader){rf_steady_seconds(), rf_steady_seconds() - start,
                              is_settled && cluster, !cluster};
    if (!cluster)
        return;
    pthread_mutex_lock(&copy.lock);
    old = copy.cluster;
    copy.cluster = cluster;
    copy.changed = changed;
    copy.behind_since = 0;
    pthread_mutex_unlock(&copy.lock);
    report(old, cluster);
    rf_cluster_destroy(old);
}

static double pause_after(const struct loader *loader, bool has_changed)
{
    double pause = PAUSE_PER_LOAD * loader->took, period = PERIOD_PER_LOAD * loader->took;

    if (loader->has_failed)
        return LONGEST_PAUSE / 2;
    if (has_changed || !loader->is_settled)
        return pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
    if (period < SHORTEST_PERIOD)
        return SHORTEST_PERIOD;
    return period < LONGEST_PERIOD ? period : LONGEST_PERIOD;
}

/* A controller that is starting, or a backup on standby, has not read its partitions. */
static bool is_in_control(void)
{
    return !&last_part_update || time_of(&last_part_update);
}

static void *keep_loading(void *unused)
{
    struct loader loader = {0};

    pthread_setname_np(pthread_self(), "rankfit");
    for (;;) {
        bool has_changed, goes_on;

        nanosleep(&(struct timespec){.tv_nsec = (long)(TICK * 1e9)}, NULL);
        pthread_mutex_lock(&copy.lock);
        has_changed = is_behind();
        goes_on = copy.has_thread = copy.is_wanted;
        if (!goes_on) {
            rf_cluster_destroy(copy.cluster);
            copy.cluster = NULL;
        }
        pthread_mutex_unlock(&copy.lock);
        if (!goes_on)
            return unused;
        if (is_in_control() &&
            rf_steady_seconds() - loader.ended >= pause_after(&loader, has_changed))
            load(&loader);
    }
}

void rf_cluster_copy_start(void)
{
    sigset_t all, before;
    pthread_t thread;

    /* The thread inherits this mask, which leaves slurmctld's signals to its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&copy.lock);
    copy.is_wanted = true;
    if (!copy.has_thread && pthread_create(&thread, NULL, keep_loading, NULL) == 0)
        copy.has_thread = pthread_detach(thread) == 0;
    if (!copy.has_thread)
        slurm_error("rankfit: cannot start a thread, so no job is planned; restart slurmctld");
    pthread_mutex_unlock(&copy.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void rf_cluster_copy_stop(void)
{
    pthread_mutex_lock(&copy.lock);
    copy.is_wanted = false;
    pthread_mutex_unlock(&copy.lock);
}

struct rf_cluster_copy rf_cluster_copy_hold(void)
{
    pthread_mutex_lock(&copy.lock);
    if (!is_behind())
        return (struct rf_cluster_copy){copy.cluster, false};
    if (copy.behind_since == 0)
        copy.behind_since = rf_steady_seconds();
    return (struct rf_cluster_copy){copy.cluster,
                                    rf_steady_seconds() - copy.behind_since < LONGEST_LAG};
}

void rf_cluster_copy_release(void)
{
    pthread_mutex_unlock(&copy.lock);
}
