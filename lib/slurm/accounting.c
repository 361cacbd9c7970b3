#include "lib/slurm/accounting.h"

#include <math.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/slurm/scontrol.h"

enum {
    PATIENCE = 10 /* seconds; slurmdbd may be down while jobs are still accepted */
};

static const char qos_columns[] =
    "format=Name,Flags,MaxTRESPerNode,MaxTRES,MaxTRESPU,MaxTRESPA,GrpTRES";
static const char association_columns[] =
    "format=DefaultAccount,Account,Partition,DefaultQOS,QOS,MaxTRESPerNode,MaxTRES,GrpTRES";

#define SHOW(...) RF_QUERY("sacctmgr", "--noheader", "--parsable2", "show", __VA_ARGS__)

static struct rf_span next_column(struct rf_span *row)
{
    struct rf_span column = {"", 0};

    rf_span_next(row, "|", &column);
    return column;
}

/* Memory is printed as in 1.50T, and a count of 1,024 may be printed as 1K. */
static uint32_t amount_of(const char *text, enum rf_resource resource)
{
    static const char units[] = "KMGTP";
    char *end;
    double amount = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;

    if (unit)
        amount *= pow(1024, (double)(unit - units) + (resource == RF_MEMORY ? -1 : 1));
    return amount >= 0 && amount < UINT32_MAX ? (uint32_t)amount : UINT32_MAX;
}

/* The row's last columns are one for each kind of limit, each written as cpu=16,mem=64G. */
static void read_quota(struct rf_span row, struct rf_quota *quota)
{
    rf_quota_clear(quota);
    for (int kind = 0; kind < RF_QUOTA_KINDS; kind++) {
        struct rf_span limits = next_column(&row), limit, name;
        uint32_t resource;

        while (rf_span_next(&limits, ",", &limit))
            if (rf_span_next(&limit, "=", &name) && limit.length &&
                rf_span_to_choice(name, RF_RESOURCE_NAMES, &resource))
                quota->most[kind][resource] = amount_of(limit.at, resource);
    }
}

static bool has_flag(struct rf_span flags, const char *flag)
{
    return memmem(flags.at, flags.length, flag, strlen(flag)) != NULL;
}

static void read_qos(struct rf_span row, struct rf_qos *qos)
{
    struct rf_span flags;

    rf_span_copy(next_column(&row), qos->name, sizeof(qos->name));
    flags = next_column(&row);
    qos->overrides_partition_qos = has_flag(flags, "OverPartQOS");
    qos->overrides_max_nodes = has_flag(flags, "PartitionMaxNodes");
    qos->overrides_min_nodes = has_flag(flags, "PartitionMinNodes");
    read_quota(row, &qos->quota);
}

static void read_association(struct rf_span row, struct rf_association *association)
{
    struct rf_span default_account = next_column(&row), default_qos, allowed_qos;

    association->user = getuid();
    rf_span_copy(next_column(&row), association->account, sizeof(association->account));
    association->is_default = rf_span_is(default_account, association->account);
    rf_span_copy(next_column(&row), association->partition, sizeof(association->partition));
    default_qos = next_column(&row);
    allowed_qos = next_column(&row);
    if (default_qos.length || !has_flag(allowed_qos, ","))
        rf_span_copy(default_qos.length ? default_qos : allowed_qos, association->qos,
                     sizeof(association->qos));
    read_quota(row, &association->quota);
    /* An association has no limits per user or per account, so its third column is the group's. */
    for (int resource = 0; resource < RF_RESOURCES; resource++) {
        association->quota.most[RF_PER_GROUP][resource] =
            association->quota.most[RF_PER_USER][resource];
        association->quota.most[RF_PER_USER][resource] = UINT32_MAX;
    }
}

struct rf_accounting rf_accounting_ask(struct rf_span cluster_name)
{
    const struct passwd *user = getpwuid(getuid());
    char *of_user = rf_format("names=%s", user ? user->pw_name : "");
    char *of_cluster = rf_format("clusters=%.*s", (int)cluster_name.length, cluster_name.at);
    struct rf_query queries[] = {
        SHOW("qos", qos_columns),
        SHOW("user", "withassoc", of_user, of_cluster, association_columns),
    };
    struct rf_accounting accounting = {0};
    size_t qos_count = 0, association_count = 0;
    struct rf_span rest, row;
    char *texts[RF_COUNT_OF(queries)];

    for (size_t i = 0; i < RF_COUNT_OF(queries); i++) {
        queries[i].patience = PATIENCE;
        texts[i] = rf_query_finish(queries[i], NULL);
    }
    for (rest = rf_span_of(texts[0]); rf_span_next(&rest, "\n", &row) && row.length;)
        read_qos(row, RF_APPEND(accounting.qos, qos_count));
    for (rest = rf_span_of(user ? texts[1] : NULL); rf_span_next(&rest, "\n", &row) && row.length;)
        read_association(row, RF_APPEND(accounting.associations, association_count));
    accounting.qos_count = rf_saturate(qos_count);
    accounting.association_count = rf_saturate(association_count);
    free(texts[0]);
    free(texts[1]);
    free(of_user);
    free(of_cluster);
    return accounting;
}
