#include <stdlib.h>

#include "planner/ranks/probe_variables.h"
#include "planner/ranks/rank_environment.h"
#include "tests/planner/support/job.h"

#define INHERITED(...) ((char *const[]){__VA_ARGS__, NULL})

static struct rf_variables variables;

static const char *value_after_changes(const char *name)
{
    for (size_t i = variables.count; i-- > 0;)
        if (strcmp(variables.changes[i].name, name) == 0)
            return variables.changes[i].value;
    return rf_variables_inherited(&variables, name);
}

/* Takes "NAME=value" for a variable that is set, and "NAME" for one that is not. */
static void expect_variables(const char *expected)
{
    struct rf_span rest = rf_span_of(expected), value, name_span;
    char name[64];

    while (rf_span_next(&rest, " ", &value)) {
        const char *found;

        ck_assert(rf_span_next(&value, "=", &name_span) &&
                  rf_span_copy(name_span, name, sizeof(name)));
        found = value_after_changes(name);
        EXPECT(found ? rf_span_is(value, found) : !value.at, "%s is %s", name,
               found ? found : "unset");
    }
}

static const struct {
    const char *flags;
    uint32_t world, rank;
    char *const *inherited;
    const char *expected;
} tasks[] = {
    {W("8", 6), 0, 6, NULL,
     "RANK=6 WORLD_SIZE=8 LOCAL_RANK=2 LOCAL_WORLD_SIZE=4 GROUP_RANK=1 GROUP_WORLD_SIZE=2 "
     "MASTER_ADDR=n1 MASTER_PORT=20002 TORCHELASTIC_RUN_ID=run RANKFIT_WORLD=0 RANKFIT_WORKERS=6 "
     "RANKFIT_RENDEZVOUS_SECRET=run "
     "RANKFIT_TENSOR_PARALLEL=1 RANKFIT_PIPELINE_PARALLEL=1 RANKFIT_ACCUMULATION_STEPS=1 "
     "OMP_NUM_THREADS=1 RANKFIT_GLOBAL_BATCH RANKFIT_MICRO_BATCH PET_NNODES CUDA_VISIBLE_DEVICES"},
    {W("4,2", 5) "--dp-global-batch=64 --dp-micro-batch=4", 1, 1, NULL,
     "RANK=1 WORLD_SIZE=2 RANKFIT_WORLD=1 RANKFIT_GLOBAL_BATCH=64 RANKFIT_MICRO_BATCH=4 "
     "RANKFIT_ACCUMULATION_STEPS=8"},
    {W("8", 6) "--dp-tensor-parallel=4", 0, 4, NULL, "RANKFIT_WORKERS=6 RANKFIT_TENSOR_PARALLEL=4"},
    {W("8", 6) "--dp-tensor-parallel=4", 0, 5, NULL, "RANKFIT_WORKERS=0"},
    {W("8", 6) "--dp-pipeline-parallel=4", 0, 2, NULL,
     "RANKFIT_WORKERS=0 RANKFIT_PIPELINE_PARALLEL=4"},
    {W("8", 6) "--dp-pipeline-parallel=4", 0, 7, NULL, "RANKFIT_WORKERS=6"},
    {W("8", 6) "--dp-env=none", 0, 1, NULL,
     "RANK MASTER_ADDR TORCHELASTIC_RUN_ID OMP_NUM_THREADS RANKFIT_WORKERS=6 RANKFIT_WORLD=0 "
     "RANKFIT_RENDEZVOUS_SECRET=run"},

    /* Only workers that were asked for reach a loader, and alike on all ranks. */
    {W("8", 6) "--dp-tensor-parallel=4", 0, 5, INHERITED("SLURM_JOB_ID=7"),
     "RANKFIT_LOADER=mode=set;workers=6;auto=0;job=7"},
    {W("8", 1) "--dp-loader=force --dp-env=none", 0, 0, NULL,
     "RANKFIT_LOADER=mode=force;workers=1;auto=0;job="},
    {W("8", 6) "--dp-workers=auto --dp-rank-cpus=8", 0, 0, NULL,
     "RANKFIT_LOADER=mode=set;workers=0;auto=1;job="},
    {W("8", 6) "--dp-loader=keep", 0, 0, INHERITED("RANKFIT_LOADER=x"), "RANKFIT_LOADER"},
    {W("8", 0) "--dp-loader=force", 0, 0, INHERITED("RANKFIT_LOADER=x"), "RANKFIT_LOADER"},
    {WORLDS "8", 0, 0, INHERITED("RANKFIT_LOADER=x"), "RANKFIT_WORKERS=8 RANKFIT_LOADER"},

    /* What the user has set. */
    {W("8", 6), 0, 1, INHERITED("MASTER_ADDR=ib1", "MASTER_PORT=29500", "OMP_NUM_THREADS=4"),
     "MASTER_ADDR=ib1 MASTER_PORT=29500 OMP_NUM_THREADS=4"},
    {W("8", 6), 0, 1, INHERITED("MASTER_ADDR=", "OMP_NUM_THREADS=", "RANK=9", "MASTER_PORTS=1"),
     "MASTER_ADDR=n1 OMP_NUM_THREADS=1 RANK=1 MASTER_PORT=20002"},
    {W("2,2,2,2", 6), 3, 0, INHERITED("MASTER_ADDR=ib1", "MASTER_PORT=29500"),
     "MASTER_ADDR=n1 MASTER_PORT=20002"},

    /* The world's GPUs on the node, and no others. */
    {W("4", 6), 0, 3, INHERITED("CUDA_VISIBLE_DEVICES=4,5,6,7"), "CUDA_VISIBLE_DEVICES=4,5,6,7"},
    {W("2", 6), 0, 1, INHERITED("CUDA_VISIBLE_DEVICES=GPU-b,MIG-a,GPU-c"),
     "CUDA_VISIBLE_DEVICES=GPU-b,MIG-a"},
    {W("2", 6), 0, 1, INHERITED("ROCR_VISIBLE_DEVICES=1,2,3"),
     "ROCR_VISIBLE_DEVICES=1,2 CUDA_VISIBLE_DEVICES"},

    /* A launcher's task. */
    {W("8", 6) "--ntasks=2", 0, 4, NULL,
     "RANK LOCAL_RANK TORCHELASTIC_RUN_ID PET_NNODES=2 PET_NPROC_PER_NODE=4 PET_NODE_RANK=1 "
     "PET_MASTER_ADDR=n1 PET_MASTER_PORT=20002 RANKFIT_WORKERS=6 RANKFIT_RENDEZVOUS_SECRET=run"},
    {W("8", 6) "--ntasks=2", 0, 0, INHERITED("MASTER_PORT=29500", "PET_NNODES="),
     "PET_MASTER_PORT=29500 PET_NNODES=2"},
    {W("4", 6) "--ntasks=1", 0, 0, INHERITED("PET_NPROC_PER_NODE=2"),
     "PET_NNODES=1 PET_NPROC_PER_NODE=2 PET_MASTER_ADDR PET_MASTER_PORT"},
    {W("2", 6) "--nodes=2", 0, 1, NULL, "RANK=1 LOCAL_RANK=0 PET_NODE_RANK=1 PET_NPROC_PER_NODE=1"},
};

START_TEST(what_a_task_sees)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, TWO_NODES, tasks[_i].flags);
    struct rf_launch launch = {
        .training = plan->request.training,
        .world = tasks[_i].world,
        .world_size = plan->request.world_sizes[tasks[_i].world],
        .nodes = job.proposal.world_nodes[tasks[_i].world],
        .for_launcher = rf_plan_is_for_launcher(plan),
        .only_world = plan->request.world_count == 1,
        .port = 20002,
        .address = "n1",
        .run_id = "run",
    };
    struct rf_task task = rf_task_in_block(&launch, tasks[_i].rank);

    variables = (struct rf_variables){.inherited = tasks[_i].inherited};
    rf_environment_of_task(&launch, &task, &variables);
    expect_variables(tasks[_i].expected);
    ck_assert_ptr_nonnull(value_after_changes(RF_EXPORTED_VARIABLE));

    variables = (struct rf_variables){.inherited = tasks[_i].inherited};
    rf_environment_of_srun_task(&launch, &task, &variables);
    expect_variables("TORCHELASTIC_RUN_ID RANKFIT_RENDEZVOUS_SECRET=run");
}
END_TEST

static const struct {
    const char *flags;
    bool on_the_jobs_node;
    const char *expected;
} scripts[] = {
    {W("8", 6) "--dp-global-batch=64", true,
     "RANKFIT_WORKERS=6 RANKFIT_WORLD=0 RANKFIT_GLOBAL_BATCH=64 RANKFIT_MICRO_BATCH=8 RANK "
     "WORLD_SIZE MASTER_PORT PET_NNODES"},
    {W("4", 6), true, "PET_NNODES=1 PET_NPROC_PER_NODE=4 PET_NODE_RANK=0 PET_MASTER_ADDR RANK"},
    {W("4", 6), false, "RANKFIT_WORKERS=6 PET_NNODES RANKFIT_LOADER"},
    {W("2,1", 6) "--dp-global-batch=64 --dp-micro-batch=4", true,
     "RANKFIT_GLOBAL_BATCH=64 RANKFIT_MICRO_BATCH=4 RANKFIT_ACCUMULATION_STEPS RANKFIT_WORLD "
     "PET_NNODES"},
    {W("2,1", 6) "--dp-micro-batch=4", true, "RANKFIT_GLOBAL_BATCH RANKFIT_MICRO_BATCH=4"},
    {W("4", 6) "--dp-env=none", true, "RANKFIT_WORKERS=6 PET_NNODES"},
};

START_TEST(the_script_sees_what_all_ranks_share)
{
    struct job job;

    variables = (struct rf_variables){.inherited = NULL};
    rf_environment_of_script(job_plan(&job, TWO_NODES, scripts[_i].flags),
                             scripts[_i].on_the_jobs_node, &variables);
    expect_variables(scripts[_i].expected);
}
END_TEST

START_TEST(slurms_variables_are_those_of_the_plain_flags)
{
    struct job job;

    variables = (struct rf_variables){
        .inherited = INHERITED("SLURM_CPUS_PER_TASK=4", "SLURM_TRES_PER_TASK=cpu=8",
                               "SLURM_CPUS_PER_GPU=2", "SLURM_GPUS_PER_TASK=1", "SLURM_JOB_ID=7")};
    rf_environment_of_flags(job_plan(&job, TWO_NODES, W("8", 6)), &variables);
    expect_variables("SLURM_NTASKS=8 SLURM_NPROCS=8 SLURM_NTASKS_PER_NODE=4 SLURM_CPUS_PER_TASK=6 "
                     "SLURM_TRES_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPUS_PER_TASK SLURM_JOB_ID=7");
}
END_TEST

static const struct {
    char *const *inherited;
    const char *named;
} openmp[] = {
    {INHERITED("OMP_PLACES=cores"), "OMP_PLACES=cores makes OpenMP pin"},
    {INHERITED("OMP_PROC_BIND=close"), "OMP_PROC_BIND=close makes OpenMP pin"},
    {INHERITED("OMP_PROC_BIND=TRUE"), "OMP_PROC_BIND=TRUE"},
    {INHERITED("GOMP_CPU_AFFINITY=0-3"), "GOMP_CPU_AFFINITY=0-3"},
    {INHERITED("OMP_PLACES=cores", "OMP_PROC_BIND=False"), NULL},
    {INHERITED("OMP_PLACES=", "OMP_NUM_THREADS=4"), NULL},
};

START_TEST(openmp_pinning_gets_a_warning)
{
    struct rf_message warning;

    ck_assert_int_eq(rf_environment_pins_threads(openmp[_i].inherited, &warning),
                     openmp[_i].named != NULL);
    if (openmp[_i].named)
        expect_within(warning.text, openmp[_i].named);
}
END_TEST

START_TEST(a_damaged_list_of_exports_withdraws_only_what_matches)
{
    variables = (struct rf_variables){
        .inherited =
            INHERITED("RANKFIT_EXPORTED=,:,HOME,PATH:/,RANK:3,B:", "HOME=", "PATH=/bin", "RANK=3")};
    rf_variables_withdraw(&variables);
    expect_variables("RANKFIT_EXPORTED RANK HOME= PATH=/bin");
}
END_TEST

START_TEST(a_ranks_cpus_reach_no_other_step)
{
    variables = (struct rf_variables){.inherited = INHERITED("RANKFIT_CPUS=0x1;0x3;7")};
    rf_variables_withdraw(&variables);
    expect_variables("RANKFIT_CPUS");
}
END_TEST

START_TEST(a_value_with_commas_is_withdrawn)
{
    variables = (struct rf_variables){
        .inherited = INHERITED("RANKFIT_EXPORTED=A:0,1,B:2,3", "A=0,1", "B=2,4")};
    rf_variables_withdraw(&variables);
    expect_variables("RANKFIT_EXPORTED A B=2,4");
}
END_TEST

static const struct {
    const char *flags;
    const char *of_rank_5, *of_script;
} guards[] = {
    {W("8", 6),
     "RANKFIT_GUARD=started_by=srun;number=5;local_number=1;node=1;tasks=8;nodes=2;world_size=8;"
     "address=n1;port=20002",
     "RANKFIT_GUARD=started_by=sbatch"},
    {W("8", 6) "--dp-env=none", "RANKFIT_GUARD", "RANKFIT_GUARD"},
};

START_TEST(the_guard_is_told_of_its_task)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, TWO_NODES, guards[_i].flags);
    struct rf_launch launch = {
        .training = plan->request.training,
        .world_size = 8,
        .nodes = 2,
        .port = 20002,
        .address = "n1",
    };
    struct rf_task task = rf_task_in_block(&launch, 5);

    variables = (struct rf_variables){.inherited = NULL};
    rf_environment_guard_task(&launch, &task, "srun", &variables);
    expect_variables(guards[_i].of_rank_5);
    variables = (struct rf_variables){.inherited = NULL};
    rf_environment_guard_script(plan, &variables);
    expect_variables(guards[_i].of_script);
}
END_TEST

static const struct {
    char *path;
    const char *placed, *withdrawn;
} paths[] = {
    {"OTHER=", "PYTHONPATH=/p/rankfit-probe/", "PYTHONPATH"},
    {"PYTHONPATH=", "PYTHONPATH=/p/rankfit-probe/", "PYTHONPATH="},
    {"PYTHONPATH=/b:", "PYTHONPATH=/p/rankfit-probe:/b:", "PYTHONPATH=/b:"},
    {"PYTHONPATH=/a/rankfit-probe/", "PYTHONPATH=/p/rankfit-probe/", "PYTHONPATH"},
    {"PYTHONPATH=/a/rankfit-probe/:/b", "PYTHONPATH=/p/rankfit-probe::/b", "PYTHONPATH=:/b"},
    {"PYTHONPATH=/b:/a/rankfit-probe/", "PYTHONPATH=/p/rankfit-probe:/b:", "PYTHONPATH=/b:"},
    {"PYTHONPATH=/c:/a/rankfit-probe:/b", "PYTHONPATH=/p/rankfit-probe:/c:/b", "PYTHONPATH=/c:/b"},
    {"PYTHONPATH=/a/rankfit-probe/mine::", "PYTHONPATH=/p/rankfit-probe:/a/rankfit-probe/mine::",
     "PYTHONPATH=/a/rankfit-probe/mine::"},
};

START_TEST(the_probe_stands_first_and_once_and_leaves_the_path_as_it_would_have_been)
{
    char *const reasons[] = {"RANKFIT_GUARD=started_by=sbatch", RF_MEASURED_VARIABLE "=7.0",
                             "RANKFIT_LOADER=mode=set"};

    for (size_t i = 0; i < 3; i++) {
        variables = (struct rf_variables){.inherited = INHERITED(paths[_i].path, reasons[i])};
        rf_variables_place_probe(&variables, "/p/rankfit-probe");
        expect_variables(paths[_i].placed);
    }
    variables = (struct rf_variables){.inherited = INHERITED(paths[_i].path)};
    rf_variables_place_probe(&variables, "/p/rankfit-probe");
    expect_variables(paths[_i].withdrawn);
    variables = (struct rf_variables){.inherited = INHERITED(paths[_i].path, reasons[1])};
    rf_variables_leave_job(&variables);
    expect_variables(paths[_i].withdrawn);
}
END_TEST

START_TEST(a_new_job_keeps_only_the_users_own_folder_of_records)
{
    variables = (struct rf_variables){.inherited = INHERITED("RANKFIT_RECORDS=/mine")};
    rf_variables_leave_job(&variables);
    expect_variables("RANKFIT_RECORDS=/mine");
    variables = (struct rf_variables){
        .inherited = INHERITED("RANKFIT_RECORDS=/ours", RF_MEASURED_VARIABLE "=7.0")};
    rf_variables_leave_job(&variables);
    expect_variables("RANKFIT_RECORDS " RF_MEASURED_VARIABLE);
}
END_TEST

START_TEST(changes_beyond_the_store_are_dropped_whole)
{
    static char huge[sizeof(variables.store) + 1];

    memset(huge, 'x', sizeof(huge) - 1);
    variables = (struct rf_variables){.inherited = NULL};
    rf_variables_export(&variables, "HUGE", huge);
    for (int i = 0; i < 1000; i++)
        rf_variables_export_count(&variables, "MANY", 5);
    expect_variables("HUGE MANY=5");
}
END_TEST

START_TEST(a_child_gets_the_last_change_of_each_variable)
{
    char *inherited[] = {"A=1", "AB=2", "A=3", "C=4", NULL}, **result;
    static struct rf_variables changes;
    size_t count = 0;

    changes = (struct rf_variables){.inherited = inherited};
    rf_variables_unset(&changes, "A");
    rf_variables_set(&changes, "C", "%u", 5U);
    rf_variables_set(&changes, "D", "%u", 6U);
    rf_variables_set(&changes, "D", "%s", "");
    result = rf_variables_result(&changes);
    changes = (struct rf_variables){.inherited = result};
    while (result[count])
        count++;
    ck_assert_uint_eq(count, 3);
    ck_assert_str_eq(rf_variables_inherited(&changes, "AB"), "2");
    ck_assert_str_eq(rf_variables_inherited(&changes, "C"), "5");
    ck_assert_str_eq(rf_variables_inherited(&changes, "D"), "");
    free(result);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_child_gets_the_last_change_of_each_variable);
    ADD_TABLE(tests, what_a_task_sees, tasks);
    ADD_TABLE(tests, the_script_sees_what_all_ranks_share, scripts);
    tcase_add_test(tests, slurms_variables_are_those_of_the_plain_flags);
    ADD_TABLE(tests, openmp_pinning_gets_a_warning, openmp);
    tcase_add_test(tests, a_damaged_list_of_exports_withdraws_only_what_matches);
    tcase_add_test(tests, a_ranks_cpus_reach_no_other_step);
    tcase_add_test(tests, a_value_with_commas_is_withdrawn);
    ADD_TABLE(tests, the_guard_is_told_of_its_task, guards);
    ADD_TABLE(tests, the_probe_stands_first_and_once_and_leaves_the_path_as_it_would_have_been,
              paths);
    tcase_add_test(tests, a_new_job_keeps_only_the_users_own_folder_of_records);
    tcase_add_test(tests, changes_beyond_the_store_are_dropped_whole);
}
