#include "tests/planner/support/job.h"

static const struct {
    const char *value;
    const char *worlds;
} world_lists[] = {
    {"8", "8"}, {"4,4", "4,4"}, {" 4, 2 ,1\r\n", "4,2,1"}, {"08", "8"}, {"65535,1", "65535,1"},
};

START_TEST(world_sizes_as_people_type_them)
{
    char buffer[64];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    job_read(&job, WORLDS "9,9,9,9");
    ck_assert(
        rf_request_set(&job.request, RF_OPTION_WORLD_SIZES, world_lists[_i].value, &job.error));
    rf_request_write_worlds(&job.request, ',', &text);
    ck_assert_str_eq(buffer, world_lists[_i].worlds);
}
END_TEST

START_TEST(each_option_sets_its_own_field)
{
    struct job job;
    const struct rf_training *training = &job.request.training;

    job_read(&job, "--dp-workers=1024 --dp-rank-cpus=0 --dp-global-batch=1000000000 "
                   "--dp-micro-batch=5 --dp-tensor-parallel=2 --dp-pipeline-parallel=3 "
                   "--dp-env=None");
    ck_assert_uint_eq(training->workers, 1024);
    ck_assert_uint_eq(training->rank_cpus, 0);
    ck_assert_uint_eq(training->global_batch, 1000000000);
    ck_assert_uint_eq(training->micro_batch, 5);
    ck_assert_uint_eq(training->tensor_parallel, 2);
    ck_assert_uint_eq(training->pipeline_parallel, 3);
    ck_assert(training->no_variables);
    job_read(&job, "--dp-env=none --dp-env=torchrun");
    ck_assert(!training->no_variables);
    job_read(&job, "--dp-workers=Auto --dp-report=QUIET");
    ck_assert(job.request.auto_workers);
    ck_assert_uint_eq(training->report, RF_REPORT_QUIET);
    job_read(&job, "--dp-workers=auto --dp-workers=3");
    ck_assert(!job.request.auto_workers);
}
END_TEST

static const struct {
    enum rf_option_id option;
    const char *value;
    const char *message;
} bad_values[] = {
    {RF_OPTION_WORLD_SIZES, "0", "--dp-world-sizes=0: '0' is not a number of GPUs from 1 to 65536"},
    {RF_OPTION_WORLD_SIZES, "4,-4", "'-4' is not a number"},
    {RF_OPTION_WORLD_SIZES, "4,,4", "'' is not a number"},
    {RF_OPTION_WORLD_SIZES, "4,", "'' is not a number"},
    {RF_OPTION_WORLD_SIZES, "4 4", "as in --dp-world-sizes=4,4"},
    {RF_OPTION_WORLD_SIZES, "2x4", "'2x4' is not a number"},
    {RF_OPTION_WORLD_SIZES, "4294967300", "from 1 to 65536"},
    {RF_OPTION_WORLD_SIZES, "65536,1", "65536 ranks in all; split the work"},
    {RF_OPTION_WORLD_SIZES, NULL, "give one per training"},
    {RF_OPTION_WORKERS, "-1", "--dp-workers=-1 is not valid; give a whole number from 0 to 1024"},
    {RF_OPTION_WORKERS, "1025", "from 0 to 1024"},
    {RF_OPTION_WORKERS, "18446744073709551622", "from 0 to 1024"},
    {RF_OPTION_WORKERS, "all",
     "--dp-workers=all is not valid; give a whole number from 0 to 1024, or auto"},
    {RF_OPTION_REPORT, "off", "--dp-report=off is not valid; use summary, quiet or none"},
    {RF_OPTION_LOADER, "on", "--dp-loader=on is not valid; use set, force or keep"},
    {RF_OPTION_WORKERS, "6.5", "a whole number"},
    {RF_OPTION_WORKERS, "6,4", "a whole number"},
    {RF_OPTION_WORKERS, "", "a whole number"},
    {RF_OPTION_WORKERS, "%n\n\x1b[2J", "--dp-workers=%n??[2J is not valid"},
    {RF_OPTION_RANK_CPUS, "0x2", "--dp-rank-cpus=0x2 is not valid"},
    {RF_OPTION_GLOBAL_BATCH, "0", "from 1 to 1000000000"},
    {RF_OPTION_GLOBAL_BATCH, "1e3", "--dp-global-batch=1e3 is not valid"},
    {RF_OPTION_MICRO_BATCH, "1000000001", "--dp-micro-batch=1000000001 is not valid"},
    {RF_OPTION_TENSOR_PARALLEL, "0", "--dp-tensor-parallel=0 is not valid"},
    {RF_OPTION_PIPELINE_PARALLEL, "65537", "from 1 to 65536"},
    {RF_OPTION_ENV, "torchrn", "--dp-env=torchrn is not valid; use torchrun or none"},
};

START_TEST(a_bad_value_is_refused_with_the_fix)
{
    struct job job;

    job_read(&job, "");
    ck_assert(
        !rf_request_set(&job.request, bad_values[_i].option, bad_values[_i].value, &job.error));
    expect_within(job.error.text, bad_values[_i].message);
}
END_TEST

START_TEST(the_limits_on_worlds_and_length)
{
    char buffer[RF_MAX_OPTION_LENGTH + 2];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    job_read(&job, "");
    for (int i = 0; i < RF_MAX_WORLDS; i++)
        rf_text_add(&text, "%s64", i ? "," : "");
    ck_assert(rf_request_set(&job.request, RF_OPTION_WORLD_SIZES, buffer, &job.error));
    ck_assert_uint_eq(rf_request_ranks(&job.request), RF_MAX_RANKS);

    text = rf_text_in(buffer, sizeof(buffer));
    for (int i = 0; i <= RF_MAX_WORLDS; i++)
        rf_text_add(&text, "%s1", i ? "," : "");
    ck_assert(!rf_request_set(&job.request, RF_OPTION_WORLD_SIZES, buffer, &job.error));
    expect_within(job.error.text, "beyond 1024 worlds");

    rf_text_add(&text, "%*s", RF_MAX_OPTION_LENGTH, "");
    ck_assert(!rf_request_set(&job.request, RF_OPTION_WORKERS, buffer, &job.error));
    expect_within(job.error.text, "--dp-workers is longer than 8192 characters");

    buffer[RF_MAX_OPTION_LENGTH] = '\0';
    ck_assert(!rf_request_set(&job.request, RF_OPTION_WORKERS, buffer, &job.error));
    expect_within(job.error.text, "give a whole number");
}
END_TEST

/* Slurm derives the variable from the option's name, so the table has to agree with it. */
START_TEST(each_option_travels_under_its_own_name)
{
    for (int option = 0; option < RF_OPTION_COUNT; option++) {
        char expected[96];
        struct rf_text text = rf_text_in(expected, sizeof(expected));

        rf_text_add(&text, "_SLURM_SPANK_OPTION_rankfit_%s", rf_options[option].name);
        for (char *dash; (dash = strchr(expected, '-'));)
            *dash = '_';
        ck_assert_int_eq(
            rf_option_named(rf_span_of(expected + strlen(RF_OPTION_VARIABLE_PREFIX)), '_'), option);
        ck_assert_ptr_eq(strstr(expected, RF_OPTION_VARIABLE_PREFIX), expected);
    }
}
END_TEST

/* On a workstation there is no partition, and this check stands alone. */
static const struct {
    const char *flags;
    const char *message;
} contradictions[] = {
    {WORLDS "4,6 --dp-tensor-parallel=4", "a world of 6 does not divide into tensor parallel 4 x "
                                          "pipeline parallel 1; use a world of 4 or 8"},
    {WORLDS "2 --dp-tensor-parallel=2 --dp-pipeline-parallel=2", "use a world of 4"},
    {WORLDS "2 --dp-tensor-parallel=65536 --dp-pipeline-parallel=65536", "lower --dp-tensor"},
    {WORLDS "4 --dp-global-batch=8 --dp-micro-batch=1000000000", "use a smaller micro-batch"},
    {WORLDS "997,991,983,977 --dp-global-batch=997", "or worlds of one size"},
};

START_TEST(options_that_contradict_each_other)
{
    struct job job;

    job_read(&job, contradictions[_i].flags);
    ck_assert(!rf_request_check(&job.request, &job.error));
    expect_within(job.error.text, contradictions[_i].message);
}
END_TEST

static const struct {
    const char *flags;
    uint32_t world_size;
    struct rf_batch batch;
} batches[] = {
    {"", 4, {0, 0, 1}},
    {"--dp-global-batch=64 --dp-micro-batch=2", 2, {64, 2, 16}},
    {"--dp-global-batch=64 --dp-micro-batch=2", 8, {64, 2, 4}},
    {"--dp-global-batch=64 --dp-micro-batch=2 --dp-tensor-parallel=4", 8, {64, 2, 16}},
    {"--dp-global-batch=64", 4, {64, 16, 1}},
    {"--dp-micro-batch=8 --dp-pipeline-parallel=2", 4, {16, 8, 1}},
    {"--dp-micro-batch=1000000000", 8, {8000000000, 1000000000, 1}},
};

START_TEST(the_missing_batch_size_is_derived)
{
    struct rf_batch batch;
    struct job job;

    job_read(&job, batches[_i].flags);
    batch = rf_training_batch(&job.request.training, batches[_i].world_size);
    ck_assert_uint_eq(batch.global, batches[_i].batch.global);
    ck_assert_uint_eq(batch.micro, batches[_i].batch.micro);
    ck_assert_uint_eq(batch.accumulation_steps, batches[_i].batch.accumulation_steps);
}
END_TEST

START_TEST(the_count_of_loaders_agrees_with_the_ranks_that_load)
{
    for (uint32_t shape = 0; shape < 5 * 5 * 5; shape++) {
        struct rf_training training = {.tensor_parallel = 1 + shape % 5,
                                       .pipeline_parallel = 1 + shape / 5 % 5};
        uint32_t size = (uint32_t)rf_training_replica(&training) * (1 + shape / 25), loaders = 0;

        for (uint32_t rank = 0; rank < size; rank++) {
            loaders += rf_training_loads(&training, size, rank);
            EXPECT(rf_training_loaders_below(&training, size, rank + 1) == loaders,
                   "rank %u of shape %u", rank, shape);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, world_sizes_as_people_type_them, world_lists);
    tcase_add_test(tests, each_option_sets_its_own_field);
    ADD_TABLE(tests, a_bad_value_is_refused_with_the_fix, bad_values);
    tcase_add_test(tests, the_limits_on_worlds_and_length);
    tcase_add_test(tests, each_option_travels_under_its_own_name);
    ADD_TABLE(tests, options_that_contradict_each_other, contradictions);
    ADD_TABLE(tests, the_missing_batch_size_is_derived, batches);
    tcase_add_test(tests, the_count_of_loaders_agrees_with_the_ranks_that_load);
}
