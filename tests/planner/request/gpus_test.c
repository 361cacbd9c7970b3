#include "planner/request/gpus.h"
#include "tests/planner/support/suite.h"

#define AMONG RF_GPUS_AMONG_RESOURCES
#define ALONE RF_GPUS_ALONE

static const struct {
    const char *text;
    enum rf_gpu_spelling spelling;
    struct rf_gpus gpus;
} spellings[] = {
    {"8(S:0-1)", ALONE, {true, false, 8, ""}},
    {"a100:4", ALONE, {true, false, 4, "a100"}},
    {"gpu:a100:4", ALONE, {true, false, 4, "a100"}},
    {"gpu", AMONG, {true, false, 1, ""}},
    {"gpu:a100", AMONG, {true, false, 1, "a100"}},
    {"gpu:0", AMONG, {true, false, 0, ""}},
    {"gres:gpu:4", AMONG, {true, false, 4, ""}},
    {"gres/gpu:2080:4", AMONG, {true, false, 4, "2080"}},
    {"gpu:1g.5gb:7", AMONG, {true, false, 7, "1g.5gb"}},
    {"gpu:a100:no_consume:2", AMONG, {true, false, 2, "a100"}},
    {"gres/gpu:a100=1,gres/gpu=1", AMONG, {true, false, 1, "a100"}},
    {"gres/gpu=2,gres/gpu:a100=2", AMONG, {true, false, 2, "a100"}},
    {"gpu:turing:1,gpu:ampere:3", AMONG, {true, true, 4, ""}},
    {"gpu:a:2(IDX:0,2),gpu:b:2(IDX:1,3)", AMONG, {true, true, 4, ""}},
    {"gpu:(null):4(IDX:0-3)", AMONG, {true, false, 4, ""}},
    {"cpu=8,mem=64G,gres/gpumem=80G,gres/gpu=2,gres/nvme=1", AMONG, {true, false, 2, ""}},
    /* --gres and --gpus-per-node end up in one list. */
    {"gres:gpu:a100:4,gres:gpu:a100:4", AMONG, {true, false, 4, "a100"}},
    {"gres:gpu:2,gres:gpu:4", AMONG, {true, false, 4, ""}},
    {"gres:gpu:a100:2,gres:gpu:a100:4", AMONG, {true, false, 4, "a100"}},
    {"gpu:a:1,gpu:b:2,gpu:a:1,gpu:b:2", AMONG, {true, true, 3, ""}},
    {"nvme:1,shard:4", AMONG, {0}},
    {"(null)", AMONG, {0}},
    {"", ALONE, {0}},
    {NULL, ALONE, {0}},
};

START_TEST(gpus_as_slurm_spells_them)
{
    const struct rf_gpus *expected = &spellings[_i].gpus;
    struct rf_gpus gpus;

    ck_assert(rf_gpus_parse(spellings[_i].text, spellings[_i].spelling, &gpus));
    ck_assert_int_eq(gpus.named, expected->named);
    ck_assert_int_eq(gpus.mixed, expected->mixed);
    ck_assert_uint_eq(gpus.count, expected->count);
    ck_assert_str_eq(gpus.type, expected->type);
}
END_TEST

static const char *const unreadable[] = {
    "gpu:",
    "gpu:-1",
    "gpu:a100:-1",
    "gpu:4294967297",
    "gpu:a:b:4",
    "gpu::4",
    "gpu:a 100:4",
    "gpu:a\nb:4",
    "gpu:a123456789a123456789a123456789a123456789a123456789a123456789a123:1",
};

START_TEST(what_cannot_be_read_is_not_guessed)
{
    struct rf_gpus gpus;

    ck_assert(!rf_gpus_parse(unreadable[_i], AMONG, &gpus));
}
END_TEST

START_TEST(the_limit_on_types)
{
    struct rf_gpus gpus;

    ck_assert(rf_gpus_parse("a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,a", ALONE, &gpus) && gpus.count == 16);
    ck_assert(!rf_gpus_parse("a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q", ALONE, &gpus));
}
END_TEST

static const struct {
    const char *ids;
    uint32_t count;
    const char *second_and_third;
} visible[] = {
    {"0,1,2,3", 4, "1,2"},
    {"3, 1, 2", 3, "1, 2"},
    {"GPU-8932f937-d72c,GPU-0a1b,GPU-ff00", 3, "GPU-0a1b,GPU-ff00"},
    {"MIG-GPU-8932/1/0,MIG-5c89852c,MIG-77", 3, "MIG-5c89852c,MIG-77"},
    {"0,2,-1,1", 2, ""},
    {"0,", 1, ""},
    {"-1", 0, ""},
    {"NoDevFiles", 0, ""},
    {"", 0, ""},
    {NULL, 0, ""},
};

START_TEST(visible_ids_are_opaque)
{
    ck_assert_uint_eq(rf_visible_gpu_count(visible[_i].ids), visible[_i].count);
    ck_assert(
        rf_span_is(rf_visible_gpu_range(visible[_i].ids, 1, 2), visible[_i].second_and_third));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, gpus_as_slurm_spells_them, spellings);
    ADD_TABLE(tests, what_cannot_be_read_is_not_guessed, unreadable);
    tcase_add_test(tests, the_limit_on_types);
    ADD_TABLE(tests, visible_ids_are_opaque, visible);
}
