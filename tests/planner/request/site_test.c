#include "tests/planner/support/job.h"

#define EVERY_KEY                                                                              \
    "PartitionName=gpu GpuType=a100 Default=YES Nodes=2 CpusPerNode=64 ThreadsPerCore=4 "      \
    "GpusPerNode=8 MaxCpusPerGpu=12 MaxWorldSize=16 Mode=advise OnExcess=reject CpuUnit=core " \
    "OverheadCpus=3 DefaultWorkers=5 RankCpus=6 MemoryPerNode=1T DefMemPerCpu=2048 "           \
    "MaxMemPerCpu=4gb PortRange=10000-10099 ReportDir=\"/shared/job reports\" # a comment\n"

START_TEST(every_key)
{
    struct rf_site *site = site_of(EVERY_KEY);
    const struct rf_partition *line = &site->partitions[0];

    ck_assert_str_eq(line->name, "gpu");
    ck_assert_str_eq(line->gpu_type, "a100");
    ck_assert(line->is_default);
    ck_assert_uint_eq(line->nodes, 2);
    ck_assert_uint_eq(line->cpus_per_node, 64);
    ck_assert_uint_eq(line->threads_per_core, 4);
    ck_assert_uint_eq(line->gpus_per_node, 8);
    ck_assert_uint_eq(line->max_cpus_per_gpu, 12);
    ck_assert_uint_eq(line->max_world_size, 16);
    ck_assert_uint_eq(line->mode, RF_MODE_ADVISE);
    ck_assert_uint_eq(line->on_excess, RF_EXCESS_REJECT);
    ck_assert_uint_eq(line->cpu_unit, RF_UNIT_CORE);
    ck_assert_uint_eq(line->overhead_cpus, 3);
    ck_assert_uint_eq(line->default_workers, 5);
    ck_assert_uint_eq(line->rank_cpus, 6);
    ck_assert_uint_eq(line->memory_per_node, 1048576);
    ck_assert_uint_eq(line->default_memory_per_cpu, 2048);
    ck_assert_uint_eq(line->max_memory_per_cpu, 4096);
    ck_assert(line->ports.first == 10000 && line->ports.last == 10099);
    ck_assert_str_eq(line->report_dir, "/shared/job reports");
    ck_assert_str_eq(site->warning.text, "");
    rf_site_destroy(site);
}
END_TEST

START_TEST(the_defaults)
{
    struct rf_site *site = site_of("PartitionName=gpu CpusPerNode=32 GpusPerNode=4");
    const struct rf_partition *line = &site->partitions[0];

    ck_assert_uint_eq(line->mode, RF_MODE_ENFORCE);
    ck_assert_uint_eq(line->overhead_cpus, 1);
    ck_assert_uint_eq(line->on_excess, RF_EXCESS_SHARE);
    ck_assert_uint_eq(line->cpu_unit, RF_UNIT_THREAD);
    ck_assert_uint_eq(line->threads_per_core, 1);
    ck_assert_uint_eq(line->rank_cpus, 0);
    ck_assert(line->nodes == RF_UNSET && line->default_workers == RF_UNSET);
    ck_assert(line->max_cpus_per_gpu == RF_UNSET && line->max_world_size == RF_UNSET);
    ck_assert(line->ports.first == 20000 && line->ports.last == 28999);
    rf_site_destroy(site);
}
END_TEST

START_TEST(a_line_overrides_the_default_line_and_that_the_global_keys)
{
    struct rf_site *site = site_of("CpusPerNode=32 GpusPerNode=4 MaxCpusPerGpu=8\n"
                                   "PartitionName=a\n"
                                   "PartitionName=DEFAULT MaxCpusPerGpu=9\n"
                                   "PartitionName=b\n"
                                   "PartitionName=c MaxCpusPerGpu=UNLIMITED RankCpus=1\n"
                                   "RankCpus=2\n");

    ck_assert_uint_eq(site->partition_count, 3);
    ck_assert_uint_eq(site->partitions[0].max_cpus_per_gpu, 8);
    ck_assert_uint_eq(site->partitions[1].max_cpus_per_gpu, 9);
    ck_assert_uint_eq(site->partitions[2].max_cpus_per_gpu, RF_UNSET);
    ck_assert_uint_eq(site->partitions[0].rank_cpus, 2);
    ck_assert_uint_eq(site->partitions[2].rank_cpus, 1);
    ck_assert_str_eq(site->warning.text, "");
    rf_site_destroy(site);
}
END_TEST

static const char *const repeats[] = {
    "RankCpus=1\nrankcpus=2\n" TWO_NODES,
    TWO_NODES "RankCpus=1 \\\n rankcpus=2",
};

START_TEST(the_last_of_a_repeated_key_wins_with_a_warning)
{
    struct rf_site *site = site_of(repeats[_i]);

    ck_assert_uint_eq(site->partitions[0].rank_cpus, 2);
    expect_within(site->warning.text, "rankfit.conf:2: rankcpus is given again");
    rf_site_destroy(site);
}
END_TEST

#define CLEAN "OnExcess=reduce\nPartitionName=gpu Default=YES CpusPerNode=32 GpusPerNode=4\n"
#define SHAPE "Default=YES CpusPerNode=32 GpusPerNode=4"

static const char *const spellings[] = {
    "OnExcess=reduce\r\nPartitionName=gpu " SHAPE "\r\n",
    "OnExcess=reduce\rPartitionName=gpu " SHAPE "\r\x1a",
    "\ufeff" CLEAN,
    "\n \n# Caf\xe9 = Latin-1\n  OnExcess=reduce#why\n\nPartitionName=gpu " SHAPE " # it's all",
    "ONEXCESS=Reduce\npartitionname=gpu default=yes cpuspernode=32 GPUsPerNode=4",
    "OnExcess = reduce\nPartitionName\t=\tgpu\tDefault =true CpusPerNode= 32 GpusPerNode=04",
    "OnExcess=\"reduce\"\nPartitionName='gpu' " SHAPE,
    "OnExcess=\u201creduce\u201d\nPartitionName=\u2018gpu\u2019\u00a0" SHAPE "\u200b",
    "OnExcess=reduce\nPartitionName=gpu \\\n  " SHAPE,
    "OnExcess=reduce\r\nPartitionName=gpu\\ \r\n" SHAPE " \\",
    "OnExcess=reduce\nPartitionName=gpu \\ # its shape:\n" SHAPE,
    "OnExcess=reduce\nPartitionName=gpu \\\n#  Nodes=2 \\ \n# RankCpus=1\\\n  " SHAPE,
    "PortRange=20000\u201328999\n" CLEAN,
    "OnExcess=reduce  \r\n   \nPartitionName=gpu " SHAPE " \t\n\n\r\n",
    "# C:\\\nOnExcess=reduce # as before \\\nPartitionName=gpu " SHAPE,
    "PartitionName=gpu \\\n  " SHAPE " \\\n#  Nodes=2\nOnExcess=reduce",
};

static void expect_like_the_clean_file(struct rf_span text)
{
    struct rf_message error;
    struct rf_site *site = rf_site_create(text, "rankfit.conf", &error), *clean = site_of(CLEAN);

    EXPECT(site, "%s", error.text);
    ck_assert_uint_eq(site->partition_count, 1);
    site->partitions[0].line = clean->partitions[0].line;
    ck_assert_mem_eq(site->partitions, clean->partitions, sizeof(clean->partitions[0]));
    rf_site_destroy(clean);
    rf_site_destroy(site);
}

START_TEST(a_file_as_people_type_and_save_it)
{
    expect_like_the_clean_file(rf_span_of(spellings[_i]));
}
END_TEST

static const struct {
    const char *text;
    const char *message;
} broken[] = {
    {"\n\nOverheadCpu=1", ":3: unknown key 'OverheadCpu'; did you mean OverheadCpus?"},
    {"\r\n\r\nColour=red", ":3: unknown key 'Colour'; remove it"},
    {TWO_NODES "\\\n\\\nGpuPerNode=4", ":3: unknown key 'GpuPerNode'; did you mean GpusPerNode?"},
    {"Mode=enforced", ":1: Mode=enforced is not valid; give one of enforce|advise"},
    {"OnExcess=reduce.", "OnExcess=reduce. is not valid; give one of"},
    {"OnExcess=\uff52\uff45duce", "(it has characters that are not ASCII); give one of"},
    {"M\u043ede=advise", "(it has characters that are not ASCII); did you mean Mode?"},
    {"Mode=\"advise # why\"", "Mode=advise # why is not valid"},
    {"\x1b[32m# saved from a terminal", ":1: '?[32m' is not of the form Key=Value"},
    {"MemoryPerNode=131,072", "MemoryPerNode=131,072 is not valid"},
    {"OnExcess=drop", "give one of share|reduce|reject"},
    {"CpuUnit=cores", "give one of thread|core"},
    {TWO_NODES "Default=maybe", "give YES or NO"},
    {TWO_NODES "Nodes=gpu[1-2]", "Nodes=gpu[1-2] is not valid; give a whole number"},
    {"CpusPerNode=0", "from 1 to 16384"},
    {"OverheadCpus=-1", "from 0 to 1024"},
    {"GpusPerNode=65", "from 0 to 64"},
    {"ThreadsPerCore=99999999999999999999", "from 1 to 16"},
    {"MemoryPerNode=1.5G", "a whole number of MiB, or one with K, M, G or T"},
    {"MemoryPerNode=4096T", "MemoryPerNode=4096T is not valid"},
    {"PortRange=20000", "as in 20000-28999"},
    {"PortRange=80-8000", "from 1024 to 65535"},
    {"PortRange=30000-20000", "at least three ports"},
    {"ReportDir=reports", "an absolute path"},
    {"ReportOn=all", "one of dp|gpu"},
    {"PartitionName=a,b", "give one name"},
    {TWO_NODES "GpuType=a123456789a123456789a123456789a123456789a123456789a123456789a123",
     "of under 64 characters"},
    {"Mode", ":1: 'Mode' is not of the form Key=Value"},
    {"Mode: advise", "'Mode:' is not of the form Key=Value"},
    {"\n=4", ":2: '=' is not of the form Key=Value"},
    {"Mode=\nOnExcess=share", ":1: Mode has no value"},
    {TWO_NODES "GpuType= Nodes=2", "GpuType has no value"},
    {"Mode=\"advise\nOnExcess=\"share\"", ":1: the value of Mode has no closing quote"},
    {"Include /etc/more.conf", "Include is not supported; copy that file's lines here"},
    {"Nodes=2 PartitionName=gpu", "PartitionName is not first on its line"},
    {TWO_NODES "\nGpuType=a100", ":2: GpuType belongs on a PartitionName line"},
    {"\nPartitionName=gpu CpusPerNode=32", ":2: partition gpu has no GpusPerNode"},
    {"PartitionName=gpu GpusPerNode=4", ":1: partition gpu has no CpusPerNode"},
    {TWO_NODES "ThreadsPerCore=2 CpusPerNode=1", "less than one core"},
    {TWO_NODES "ThreadsPerCore=2 MaxCpusPerGpu=1", "give at least 2"},
    {TWO_NODES "\n" TWO_NODES, ":2: partition gpu is already on line 1"},
    {"PartitionName=a " SHAPE "\nPartitionName=b " SHAPE, ":2: a on line 1 is already the default"},
    /* An indented line that has lost its backslash must not change every partition. */
    {TWO_NODES "\n    MaxCpusPerGpu=4", ":2: MaxCpusPerGpu is indented under a PartitionName line"},
    {TWO_NODES "\\\n  Nodes=1\n  RankCpus=1", ":3: RankCpus is indented under"},
    {TWO_NODES "\\\n# the cap\n\tMaxCpusPerGpu=4", ":3: MaxCpusPerGpu is indented under"},
};

START_TEST(an_error_names_the_file_the_line_and_the_fix)
{
    struct rf_message error;

    ck_assert_ptr_null(rf_site_create(rf_span_of(broken[_i].text), "site.conf", &error));
    ck_assert(strncmp(error.text, "site.conf:", strlen("site.conf:")) == 0);
    expect_within(error.text, broken[_i].message);
}
END_TEST

START_TEST(a_wholly_indented_file_is_like_any_other)
{
    expect_like_the_clean_file(rf_span_of("\tPartitionName=gpu " SHAPE "\n\tOnExcess=reduce"));
}
END_TEST

START_TEST(names_and_paths_may_be_in_any_script)
{
    struct rf_site *site = site_of("PartitionName=\u8868 " SHAPE " ReportDir=/caf\u00e9/\\#1");

    ck_assert_str_eq(site->partitions[0].name, "\u8868");
    ck_assert_str_eq(site->partitions[0].report_dir, "/caf\u00e9/#1");
    rf_site_destroy(site);
}
END_TEST

START_TEST(a_binary_file_is_not_cut_short_at_its_first_nul)
{
    static const char bytes[] = CLEAN "\0Mode=advise";
    struct rf_message error;

    ck_assert_ptr_null(rf_site_create((struct rf_span){bytes, sizeof(bytes) - 1}, "f", &error));
    expect_within(error.text, "f:3: this is not text");
}
END_TEST

START_TEST(the_limit_on_partition_lines)
{
    static char buffer[(RF_MAX_SITE_LINES + 2) * 32];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_message error;

    rf_text_add(&text, "CpusPerNode=8 GpusPerNode=1\n");
    for (int i = 0; i < RF_MAX_SITE_LINES; i++)
        rf_text_add(&text, "PartitionName=p%d\n", i);
    rf_site_destroy(site_of(buffer));
    rf_text_add(&text, "PartitionName=last\n");
    ck_assert_ptr_null(rf_site_create(rf_span_of(buffer), "f", &error));
    expect_within(error.text, "f:1026: more than 1024 partition lines");
}
END_TEST

START_TEST(a_damaged_file_gives_an_error_or_a_site_that_plans)
{
    uint32_t sound = 0;
    uint64_t seed = 10;
    struct job job;

    for (int round = 0; round < 5000; round++) {
        char text[512] = EVERY_KEY;
        struct rf_site *site;

        damage(&seed, text, sizeof(text), "0019 \n\r\\#=\"'-\xff\xe2");
        job_read(&job, WORLDS "4,4");
        site = rf_site_create(rf_span_of(text), "f", &job.error);
        if (!site || !plan_on_site(site, &job.request, &job.job_flags, &job.proposal, &job.error))
            expect_within(job.error.text, "; ");
        sound += site != NULL;
        rf_site_destroy(site);
    }
    ck_assert_uint_gt(sound, 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_key);
    tcase_add_test(tests, the_defaults);
    tcase_add_test(tests, a_line_overrides_the_default_line_and_that_the_global_keys);
    ADD_TABLE(tests, the_last_of_a_repeated_key_wins_with_a_warning, repeats);
    ADD_TABLE(tests, a_file_as_people_type_and_save_it, spellings);
    ADD_TABLE(tests, an_error_names_the_file_the_line_and_the_fix, broken);
    tcase_add_test(tests, a_wholly_indented_file_is_like_any_other);
    tcase_add_test(tests, names_and_paths_may_be_in_any_script);
    tcase_add_test(tests, a_binary_file_is_not_cut_short_at_its_first_nul);
    tcase_add_test(tests, the_limit_on_partition_lines);
    tcase_add_test(tests, a_damaged_file_gives_an_error_or_a_site_that_plans);
}
