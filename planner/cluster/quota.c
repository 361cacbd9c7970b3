#include "planner/cluster/quota.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/arithmetic.h"
#include "planner/request/training.h"

void rf_quota_clear(struct rf_quota *quota)
{
    for (int kind = 0; kind < RF_QUOTA_KINDS; kind++)
        for (int resource = 0; resource < RF_RESOURCES; resource++)
            quota->most[kind][resource] = RF_UNSET;
}

/* A QOS begins with its name. */
static int by_name(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

static int by_user(const void *a, const void *b)
{
    return RF_COMPARE(((const struct rf_association *)a)->user,
                      ((const struct rf_association *)b)->user);
}

void rf_accounting_sort(struct rf_accounting *accounting)
{
    if (accounting->qos_count)
        qsort(accounting->qos, accounting->qos_count, sizeof(*accounting->qos), by_name);
    if (accounting->association_count)
        qsort(accounting->associations, accounting->association_count,
              sizeof(*accounting->associations), by_user);
}

static const struct rf_qos *qos_named(const struct rf_accounting *accounting, const char *name)
{
    return accounting->qos_count ? bsearch(name, accounting->qos, accounting->qos_count,
                                           sizeof(*accounting->qos), by_name)
                                 : NULL;
}

static uint32_t first_of_user(const struct rf_accounting *accounting, uint32_t user)
{
    uint32_t low = 0, high = accounting->association_count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (accounting->associations[middle].user < user)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* As in Slurm, one for the partition goes before one for all. */
static const struct rf_association *association_of(const struct rf_accounting *accounting,
                                                   const char *partition,
                                                   const struct rf_job_flags *flags)
{
    const struct rf_association *found = NULL;

    for (uint32_t i = first_of_user(accounting, flags->user);
         i < accounting->association_count && accounting->associations[i].user == flags->user;
         i++) {
        const struct rf_association *next = &accounting->associations[i];

        if (flags->account ? strcasecmp(next->account, flags->account) != 0 : !next->is_default)
            continue;
        if (strcasecmp(next->partition, partition) == 0 || (!found && !next->partition[0]))
            found = next;
    }
    return found;
}

struct rf_job_quotas rf_quotas_find(const struct rf_accounting *accounting, const char *partition,
                                    const char *partition_qos, const struct rf_job_flags *flags)
{
    struct rf_job_quotas quotas = {.association = association_of(accounting, partition, flags)};
    const char *name = flags->qos;
    bool own_is_first;

    if (!name && quotas.association)
        name = quotas.association->qos[0] ? quotas.association->qos : "normal";
    quotas.own_qos = name ? qos_named(accounting, name) : NULL;
    own_is_first = quotas.own_qos && quotas.own_qos->overrides_partition_qos;
    quotas.qos[own_is_first] = qos_named(accounting, partition_qos);
    quotas.qos[!own_is_first] = quotas.own_qos;
    return quotas;
}

/* The first that sets a limit decides, even if a later one is tighter. */
static struct rf_limit limit_of_kind(const struct rf_job_quotas *quotas, enum rf_quota_kind kind,
                                     enum rf_resource resource)
{
    const struct rf_association *association = quotas->association;

    for (size_t i = 0; i < RF_COUNT_OF(quotas->qos); i++)
        if (quotas->qos[i] && quotas->qos[i]->quota.most[kind][resource] != RF_UNSET)
            return (struct rf_limit){quotas->qos[i]->quota.most[kind][resource], "QOS ",
                                     quotas->qos[i]->name};
    if (!association)
        return RF_NO_LIMIT;
    return (struct rf_limit){association->quota.most[kind][resource], "account ",
                             association->account};
}

struct rf_limit rf_quotas_limit(const struct rf_job_quotas *quotas, enum rf_resource resource,
                                bool per_node)
{
    struct rf_limit limit = limit_of_kind(quotas, per_node ? RF_PER_NODE : RF_PER_JOB, resource);

    for (int kind = RF_PER_USER; !per_node && kind < RF_QUOTA_KINDS; kind++)
        rf_limit_tighten(&limit, limit_of_kind(quotas, kind, resource));
    return limit;
}
