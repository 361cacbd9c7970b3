/* job_submit(), on all that a client can put into a job: its SPANK variables, then its fields as
 * NAME=VALUE, then its environment. The allocator is Slurm's own. */
#include <stddef.h>

#include "planner/ranks/encoding.h"
#include "plugin/job_submit/cluster_copy.h"
#include "plugin/job_submit/job_submit_rankfit.h"
#include "tests/fuzz/input.h"
#include "tests/planner/support/cluster.h"

enum {
    MOST_CPUS = 128,
    MOST_NODES = 4096
};

static const char site[] = "PartitionName=gpu MaxCpusPerGpu=6\n"
                           "PartitionName=big OnExcess=reduce\n"
                           "PartitionName=mixed GpuType=a100 OnExcess=reject\n"
                           "PartitionName=trial Mode=advise\n";
static const node_group nodes[] = {SMALL("s[1-8]"),
                                   BIG("b[1-3]"),
                                   SLICED("m[1-2]"),
                                   {"n[1-4096]", "gpu:8", "smt", 128, 2, 1 << 20, false},
                                   {0}};
static struct rf_partition_record partitions[] = {
    {"gpu", "s[1-2]", NULL, {.is_default = true}},
    {"big", "n[1-4096]", NULL, {.default_memory_per_cpu = 4096, .max_memory_per_cpu = 8192}},
    {"mixed", "s[1-8],b[1-3],m[1-2],n1,cloud", NULL, {.max_nodes = 6}},
    {"whole", "s[1-8],b[1-3]", NULL, {.exclusive = true, .min_nodes = 2}},
    {"trial", "s[1-8]", NULL, {0}},
};
static struct rf_reservation_record reservation = {"course", "s1,b1", 0, false};

/* The cluster is made once, as a thread that loads it would make the runs differ. */
void __wrap_rf_cluster_copy_start(void);
struct rf_cluster_copy __wrap_rf_cluster_copy_hold(void);
void __wrap_rf_cluster_copy_release(void);

static struct rf_cluster *cluster;

void __wrap_rf_cluster_copy_start(void)
{
    cluster =
        cluster_of(nodes, (struct rf_cluster_tables){.partitions = partitions,
                                                     .partition_count = RF_COUNT_OF(partitions),
                                                     .reservations = &reservation,
                                                     .reservation_count = 1,
                                                     .hides_cloud_nodes = true});
}

struct rf_cluster_copy __wrap_rf_cluster_copy_hold(void)
{
    return (struct rf_cluster_copy){cluster, false};
}

void __wrap_rf_cluster_copy_release(void)
{
}

#define TEXT(name) #name "=", offsetof(job_desc_msg_t, name), 0
#define NUMBER(name) #name "=", offsetof(job_desc_msg_t, name), sizeof((job_desc_msg_t){0}.name)

static const struct field {
    const char *prefix;
    size_t offset;
    size_t number_size;
} fields[] = {
    {TEXT(name)},
    {TEXT(script)},
    {TEXT(partition)},
    {TEXT(req_nodes)},
    {TEXT(exc_nodes)},
    {TEXT(features)},
    {TEXT(reservation)},
    {TEXT(admin_comment)},
    {TEXT(tres_per_job)},
    {TEXT(tres_per_node)},
    {TEXT(tres_per_task)},
    {TEXT(tres_per_socket)},
    {TEXT(tres_bind)},
    {TEXT(cpus_per_tres)},
    {TEXT(mem_per_tres)},
    {NUMBER(min_nodes)},
    {NUMBER(max_nodes)},
    {NUMBER(num_tasks)},
    {NUMBER(ntasks_per_node)},
    {NUMBER(ntasks_per_tres)},
    {NUMBER(cpus_per_task)},
    {NUMBER(pn_min_cpus)},
    {NUMBER(pn_min_memory)},
    {NUMBER(sockets_per_node)},
    {NUMBER(cores_per_socket)},
    {NUMBER(threads_per_core)},
    {NUMBER(shared)},
    {NUMBER(overcommit)},
    {NUMBER(het_job_offset)},
};

static void set_field(job_desc_msg_t *job, struct rf_span word)
{
    for (const struct field *field = fields; field < fields + RF_COUNT_OF(fields); field++) {
        void *place = (char *)job + field->offset;
        unsigned long long number;

        if (!rf_span_skip(&word, field->prefix))
            continue;
        if (field->number_size) {
            number = strtoull(word.at, NULL, 0);
            memcpy(place, &number, field->number_size);
        } else {
            slurm_xfree(place);
            *(char **)place = slurm_xstrdup(word.at);
        }
        return;
    }
}

static void *allocate(size_t count, size_t size)
{
    void *block = NULL;

    return slurm_xrecalloc(&block, count, size, true, false, __FILE__, __LINE__, __func__);
}

static char **list_of(struct rf_span part, uint32_t *size)
{
    int count;
    char **words = input_words(part, &count);
    char **list = count ? allocate((size_t)count + 1, sizeof(*list)) : NULL;

    for (*size = 0; *size < (uint32_t)count; ++*size)
        list[*size] = slurm_xstrdup(words[*size]);
    return list;
}

static void free_list(char **list, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++)
        slurm_xfree((void **)&list[i]);
    slurm_xfree((void **)&list);
}

static void clear_job(job_desc_msg_t *job)
{
    for (const struct field *field = fields; field < fields + RF_COUNT_OF(fields); field++)
        if (!field->number_size)
            slurm_xfree((void **)((char *)job + field->offset));
    free_list(job->spank_job_env, job->spank_job_env_size);
    free_list(job->environment, job->env_size);
}

static void require_planned(const job_desc_msg_t *job, const job_desc_msg_t *before)
{
    struct rf_plan plan;

    REQUIRE(rf_plan_decode(job->admin_comment, &plan));
    for (uint32_t i = 0; i < job->spank_job_env_size; i++)
        REQUIRE(strstr(job->spank_job_env[i], RF_OPTION_VARIABLE_PREFIX) != job->spank_job_env[i]);
    if (plan.keeps_tasks) {
        /* Under --ntasks-per-gpu, the job is told the nodes that it would have taken anyway. */
        REQUIRE(job->min_nodes == before->min_nodes ||
                (job->ntasks_per_tres != NO_VAL16 && job->min_nodes == plan.layout.grid.nodes));
        REQUIRE(job->num_tasks == before->num_tasks);
        REQUIRE(job->partition == before->partition && job->tres_per_node == before->tres_per_node);
        return;
    }
    REQUIRE(job->min_nodes == plan.layout.grid.nodes && job->max_nodes == job->min_nodes);
    REQUIRE(job->min_nodes <= MOST_NODES && job->pn_min_cpus <= MOST_CPUS);
    REQUIRE(job->num_tasks == job->min_nodes * job->ntasks_per_node);
    REQUIRE(job->min_cpus == job->num_tasks * job->cpus_per_task);
}

static void start_plugin(void)
{
    static bool started;

    if (started)
        return;
    scratch_file("rankfit.conf", rf_span_of(site));
    setenv("SLURM_CONF", scratch_file("slurm.conf", rf_span_of("")), 1);
    init();
    started = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);
    job_desc_msg_t *job = allocate(1, sizeof(*job)), before;
    char *message = NULL;
    int count, status;

    start_plugin();
    slurm_init_job_desc_msg(job);
    job->het_job_offset = NO_VAL; /* as slurmctld sets it */
    job->spank_job_env = list_of(input_part(&input), &job->spank_job_env_size);
    for (char **word = input_words(input_part(&input), &count); *word; word++)
        set_field(job, rf_span_of(*word));
    job->environment = list_of(input_part(&input), &job->env_size);
    memcpy(&before, job, sizeof(before));

    status = job_submit(job, 1000, &message);
    REQUIRE(status == SLURM_SUCCESS || (message && message[0]));
    if (status == SLURM_SUCCESS && job->admin_comment != before.admin_comment)
        require_planned(job, &before);
    else
        REQUIRE(memcmp((char *)job, (char *)&before, sizeof(before)) == 0);
    slurm_xfree((void **)&message);
    clear_job(job);
    slurm_xfree((void **)&job);
    input_end();
    return 0;
}
