/* Search files as people type and save them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/search/definition.h"
#include "tests/planner/support/suite.h"

#define COMMAND "command: [python, train.py]\n"
#define OBJECTIVE "objective: {metric: loss, mode: min}\n"
#define ALGORITHM "algorithm: {rungs: [1, 2, 4]}\n"
#define RESOURCES "resources: {global_batch_size: 64, micro_batch_size: 2}\n"
#define CANDIDATES "candidates: [{name: a, args: [--lr, 1e-3]}]\n"
#define CLEAN COMMAND OBJECTIVE ALGORITHM RESOURCES CANDIDATES

/* Each leaves out a section, for a row to give from line 5 on. */
#define BUT_COMMAND OBJECTIVE ALGORITHM RESOURCES CANDIDATES
#define BUT_OBJECTIVE COMMAND ALGORITHM RESOURCES CANDIDATES
#define BUT_ALGORITHM COMMAND OBJECTIVE RESOURCES CANDIDATES
#define BUT_RESOURCES COMMAND OBJECTIVE ALGORITHM CANDIDATES
#define BUT_CANDIDATES COMMAND OBJECTIVE ALGORITHM RESOURCES
#define PATTERN(text) BUT_OBJECTIVE "objective: {metric: loss, mode: min, pattern: " text "}"
#define PRINTING COMMAND CANDIDATES "objective: {metric: loss, mode: min, pattern: (.+)}\n"
/* A row adds the values of --x, on line 8. */
#define SAMPLE BUT_CANDIDATES "sample:\n  count: 3\n  parameters:\n    --x: "

static char path[64];
static struct rf_message error;

static struct rf_definition *read_bytes(const char *bytes, size_t size)
{
    int file = memfd_create("search", MFD_CLOEXEC);
    struct rf_definition *definition;

    EXPECT(write(file, bytes, size) == (ssize_t)size, "cannot write the search file");
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    definition = rf_definition_read(path, &error);
    close(file);
    return definition;
}

static struct rf_definition *accepted(const char *text)
{
    struct rf_definition *definition = read_bytes(text, strlen(text));

    EXPECT(definition, "%s", error.text);
    return definition;
}

static void expect_refusal(const char *text, int line, const char *cause, const char *fix)
{
    char place[96];

    EXPECT(!read_bytes(text, strlen(text)), "it was accepted: %.300s", text);
    snprintf(place, sizeof(place), "%s:%d: ", path, line);
    expect_within(error.text, place);
    expect_within(error.text, cause);
    expect_within(error.text, fix);
}

static void add_words(struct rf_text *text, const struct rf_strings *words)
{
    for (size_t i = 0; i < words->count; i++)
        rf_text_add(text, "<%s>", words->items[i]);
}

/* Takes over `definition`. */
static void expect_words(struct rf_definition *definition, const char *command,
                         const char *candidates)
{
    char buffer[512];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));

    add_words(&text, &definition->command);
    ck_assert_str_eq(buffer, command);
    text = rf_text_in(buffer, sizeof(buffer));
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        rf_text_add(&text, "%s%s", i ? " " : "", definition->candidates[i].name);
        add_words(&text, &definition->candidates[i].args);
    }
    ck_assert_str_eq(buffer, candidates);
    rf_definition_destroy(definition);
}

static void expect_clean(struct rf_definition *definition)
{
    struct rf_definition *clean;

    EXPECT(definition, "%s", error.text);
    clean = accepted(CLEAN);
    ck_assert_pstr_eq(rf_definition_difference(definition, clean), NULL);
    ck_assert_mem_eq(definition->algorithm.targets, clean->algorithm.targets,
                     sizeof(clean->algorithm.targets));
    ck_assert(rf_candidate_is_same(definition->candidates, clean->candidates));
    rf_definition_destroy(clean);
    expect_words(definition, "<python><train.py>", "a<--lr><1e-3>");
}

START_TEST(every_key_is_read)
{
    struct rf_definition *read;

    setenv("HOME", "/home/me", 1);
    read = accepted(
        "name: sweep\n" COMMAND "objective: {metric: top1, mode: Maximize}\n"
        "algorithm: {rungs: [1e3, 2_000], promotion_fraction: 1/3, minimum_promoted: 2, unit: "
        "steps, resume: no}\n"
        "resources: {strategy: even_share, gpus: '8', workers: 0, global_batch_size: 64.0,\n"
        "  micro_batch_size: 2, allowed_world_sizes: [1, 2, 8], max_world_size: 4}\n"
        "executor: {type: slurm, output_dir: ~/runs, image: ~/a.sif, silence_limit: 1.5h,\n"
        "  stop_limit: 2 min, retries: 0, time: '1:00:00', apptainer_module: apptainer/1.4}\n"
        "candidates: [{name: no, fixed: True, micro_batch_size: 8}, {name: 010}]\n");
    ck_assert_str_eq(read->name, "sweep");
    ck_assert_str_eq(read->metric, "top1");
    ck_assert(read->maximise && read->counts_steps && !read->algorithm.resumes);
    ck_assert(read->algorithm.targets[0] == 1000 && read->algorithm.targets[1] == 2000);
    ck_assert(read->algorithm.promotion.denominator == 3 && read->algorithm.promotion.minimum == 2);
    ck_assert(read->strategy == RF_STRATEGY_EVEN_SHARE && read->gpus == 8 && read->workers == 0);
    ck_assert(read->global_batch == 64 && read->size_count == 2 && read->sizes[1] == 2);
    ck_assert(read->silence_seconds == 5400 && read->stop_seconds == 120 && read->retries == 0);
    ck_assert_str_eq(read->output_dir, "/home/me/runs");
    ck_assert_str_eq(read->slurm[RF_KEY_IMAGE], "/home/me/a.sif");
    ck_assert_str_eq(read->slurm[RF_KEY_TIME], "1:00:00");
    ck_assert_str_eq(read->slurm[RF_KEY_MODULE], "apptainer/1.4");
    ck_assert(read->candidates[0].is_fixed && read->candidates[0].micro_batch == 8);
    ck_assert(!read->candidates[1].is_fixed && read->candidates[1].micro_batch == 2);
    expect_words(read, "<python><train.py>", "no 010");
}
END_TEST

START_TEST(the_workers_may_be_auto_or_not_stated)
{
    struct rf_definition *read = accepted(
        BUT_RESOURCES "resources: {strategy: single_gpu, workers: ' Auto', loader: FORCE}");

    ck_assert(read->origin == RF_ORIGIN_AUTO && read->workers == RF_UNSET);
    ck_assert_uint_eq(read->loader_mode, RF_LOADER_FORCE);
    rf_definition_destroy(read);
    read = accepted(BUT_RESOURCES "resources:\n  strategy: single_gpu\n  workers:\n");
    ck_assert(read->origin == RF_ORIGIN_DEFAULT && read->loader_mode == RF_UNSET);
    rf_definition_destroy(read);
}
END_TEST

START_TEST(mounts_are_a_list_or_pyxis_own_string)
{
    static const char *const files[] = {
        CLEAN "executor: {container_image: 'a#b:1', container_mounts: ['/a b:/c:ro', '~/d:/e']}",
        CLEAN "executor: {container_image: 'a#b:1', container_mounts: '/a b:/c:ro, ~/d:/e,'}"};

    setenv("HOME", "/home/me", 1);
    for (size_t i = 0; i < RF_COUNT_OF(files); i++) {
        struct rf_definition *read = accepted(files[i]);

        ck_assert_str_eq(read->container_image, "a#b:1");
        ck_assert_str_eq(read->container_mounts, "/a b:/c:ro,/home/me/d:/e");
        rf_definition_destroy(read);
    }
}
END_TEST

static const char *const same_as_clean[] = {
    CLEAN,
    "\ufeff" CLEAN,
    "\ufeff\ufeff# joined\n" COMMAND "\ufeff" BUT_COMMAND,
    "---\n" CLEAN "...\n",
    CLEAN "---\n",
    "```yaml\n" CLEAN "```\n",
    CLEAN "executor:\n",
    BUT_COMMAND "command:\r\n  - python\r\n  - train.py\r\n",
    BUT_COMMAND "command:\r  - python\r  - train.py\r",
    BUT_COMMAND "command:\tpython\ttrain.py\t# it's here",
    BUT_COMMAND "command: >\n  python \\\n  train.py\n",
    BUT_COMMAND "command: |\r\n  # trains\r\n  python \\\r\n    train.py\\\r\n",
    BUT_COMMAND "command: \u201cpython train.py\u201d",
    BUT_COMMAND "command: python\u00a0\u2018train.py\u2019\u200b",
    BUT_OBJECTIVE "objective:\n\u00a0\u00a0metric:\u00a0loss\u00a0\n\u00a0 mode: MIN\n",
    BUT_CANDIDATES
    "candidates: [{name: \u2018a\u2019, args: [\u201e--lr\u201c, \u201c1e-3\u201d]}]",
    BUT_CANDIDATES "candidates:\n- name: a\n  args: --lr 1e-3",
    BUT_CANDIDATES "candidates:\n- name: a\n  args:\n  - --lr 1e-3\n  -\n",
    BUT_CANDIDATES "candidates: {name: a, args: [--lr, 1e-3,]}",
    BUT_CANDIDATES "x-flag: &flag [--lr]\ncandidates: [{name: a, args: [*flag, 1e-3]}]",
    BUT_CANDIDATES ".b: &b {name: b, args: --lr 1e-3}\ncandidates: [{name: a, <<: *b}]",
    BUT_CANDIDATES "candidates: [{<<: [{name: a}, {name: b, args: --lr 1e-3}]}]",
    "{\"command\":[\"python\",\"train.py\"],\n\t\"objective\":{\"metric\":\"loss\",\"mode\":"
    "\"min\"},"
    "\"algorithm\":{\"rungs\":[1,2,4]},\"resources\":{\"global_batch_size\":64,"
    "\"micro_batch_size\":2},\"candidates\":[{\"name\":\"a\",\"args\":[\"--lr\",1e-3]}]}",
};

START_TEST(a_typed_file_reads_as_the_clean_one)
{
    expect_clean(accepted(same_as_clean[_i]));
}
END_TEST

START_TEST(utf16_reads_as_the_clean_one)
{
    static const uint16_t text[] = u"\ufeff" BUT_COMMAND "command:\u00a0python train.py\r\n";
    unsigned char bytes[sizeof(text)];
    size_t big_endian = _i % 2, skipped = _i < 2 ? 0 : 2; /* the byte-order mark */

    for (size_t i = 0; i < RF_COUNT_OF(text); i++) {
        bytes[2 * i + big_endian] = text[i] & 0xff;
        bytes[2 * i + 1 - big_endian] = text[i] >> 8;
    }
    expect_clean(read_bytes((char *)bytes + skipped, sizeof(bytes) - 2 - skipped));
}
END_TEST

static const struct {
    const char *typed, *read;
} candidates[] = {
    {"candidates: [{name: a, args: [010, 1.10, 0x1F, no, null, '', 1_0]}]",
     "a<010><1.10><0x1F><no><null><><1_0>"},
    {"candidates: [{args: [-j, {workers}]}]", "-j {workers}<-j><{workers}>"},
    {"candidates: [{name: a, args: ['--x y', --z=a b, two words]}]",
     "a<--x y><--z=a b><two words>"},
    {"candidates:\n- name: a\n  args: -x 'b c' \"d\\\"\" e\\ f '>' $HOME *",
     "a<-x><b c><d\"><e f><>><$HOME><*>"},
    {"candidates: [{name: Ann\u2019s, args: ['\u201cq\u201d\u00a0', \u2018it\u2019s\u2019]}]",
     "Ann\u2019s<\u201cq\u201d\u00a0><it\u2019s>"},
    {"grid: {--lr: [1e-3, 0.10], -b: [8, 16]}",
     "lr=1e-3,b=8<--lr><1e-3><-b><8> lr=1e-3,b=16<--lr><1e-3><-b><16> "
     "lr=0.10,b=8<--lr><0.10><-b><8> lr=0.10,b=16<--lr><0.10><-b><16>"},
    {"grid: {+opt.lr=: [1, 2], --size: '3,4'}",
     "opt.lr=1,size=3,4<+opt.lr=1><--size><3,4> opt.lr=2,size=3,4<+opt.lr=2><--size><3,4>"},
    {"x-all: &all {-a: [1, 2], -b: 3}\ngrid: {<<: *all, -a: 9}", "a=9,b=3<-a><9><-b><3>"},
    {"grid: {-a: 1}\ncandidates: [{name: base}]", "a=1<-a><1> base"},
};

START_TEST(arguments_are_kept_as_typed)
{
    char *text = rf_format(BUT_CANDIDATES "%s", candidates[_i].typed);

    expect_words(accepted(text), "<python><train.py>", candidates[_i].read);
    free(text);
}
END_TEST

static const struct {
    const char *text;
    int line;
    const char *cause, *fix;
} refusals[] = {
    {"", 1, "command is missing", "command: [python, train.py]"},
    {"# nothing yet\n", 1, "command is missing", "add it"},
    {"- a\n", 1, "needs keys and values", "as in {name: ...}"},
    {BUT_OBJECTIVE, 1, "objective is missing", "mode: min"},
    {BUT_CANDIDATES, 1, "0 candidates", "as a `grid`"},
    {CLEAN "excutor: {}", 6, "no key 'excutor'", "did you mean executor?"},
    {CLEAN "executor:\n  output-dir: a", 7, "no key 'output-dir'", "did you mean output_dir?"},
    {CLEAN "executor: {colour: red}", 6, "no key 'colour'", "it takes type, output_dir"},
    {CLEAN "executor: {type:local}", 6, "no key 'type:local'", "with the space"},
    {CLEAN "[a]: b", 6, "for a key", "it takes name"},
    {CLEAN COMMAND, 6, "'command' twice", "keep one"},
    {CLEAN "---\n" CLEAN, 7, "a second document", "keep one search"},
    {CLEAN "executor:\n\ttype: local", 7, "a tab", "indent with spaces"},
    {CLEAN "executor:\n  type: local\n\tretries: 1", 8, "a tab", "indent with spaces"},
    {CLEAN "executor:\n  type: local\n retries: 1", 8, "not YAML", "line up the keys"},
    {CLEAN "executor: {type: local\nname: a\n\n", 6, "not YAML", "close each bracket"},
    {CLEAN "name: 'a\n\n\n", 6, "not YAML", "close each bracket and quote"},
    {CLEAN "name: \"C:\\data\"", 6, "escape", "single quotes"},
    {CLEAN "name: *other", 6, "undefined alias", "&name"},
    {CLEAN "name: caf\xe9 au lait", 6, "not YAML", "save the file as UTF-8"},
    {CLEAN "name: \"a\\nb\"", 6, "is no name", "one line"},
    {CLEAN "name: [a]", 6, "name is a list", "give plain text"},
    {CLEAN "executor: &e {<<: *e}", 6, "lead back to themselves", "use fewer"},
    {CLEAN "executor: {type: pbs}", 6, "type is 'pbs'", "local|slurm_allocation|slurm"},
    {BUT_RESOURCES "resources: {workers: many}", 5, "workers is 'many'", "0 to 1024, or auto"},
    {BUT_RESOURCES "resources: {loader: off}", 5, "loader is 'off'", "set|force|keep"},
    {CLEAN "executor: {stop_limit: soon}", 6, "stop_limit is 'soon'", "90s"},
    {CLEAN "executor: {output_dir: $SCRATCH/a}", 6, "no shell will expand", "write the path out"},
    {CLEAN "executor: {output_dir: /scratch/$USER}", 6, "no shell will expand",
     "write the path out"},
    {CLEAN "executor: {type: local, image: a.sif}", 6, "takes image", "in the batch script"},
    {CLEAN "executor: {container_mounts: '/a:/b'}", 6, "container_mounts needs a container",
     "add container_image"},
    {CLEAN "executor: {type: slurm, image: a.sif, container_image: b}", 6, "is for pyxis",
     "keep one"},
    {CLEAN "executor: {container_image: a, container_mounts: [$DATA]}", 6, "no shell will expand",
     "write the path out"},
    {CLEAN "executor: {type: slurm_allocation, time: 5}", 6, "takes time", "give it to sbatch"},
    {BUT_COMMAND "command: cd a && python b", 5, "'&&' would be an argument", "into a script"},
    {BUT_COMMAND "command: python b >log", 5, "'>log' would be an argument", "into a script"},
    {BUT_COMMAND "command: python 'b", 5, "never closed", "close it"},
    {BUT_COMMAND "command: \"python\\0 b\"", 5, "command is 'python'", "without a NUL"},
    {BUT_COMMAND "command: SEED=1 python b", 5, "'SEED=1' would be the program", "`env`"},
    {PATTERN("'loss (\\S+'"), 5, "missing closing parenthesis", "after 'loss (\\S+'"},
    {PATTERN("'loss \\S+'"), 5, "no group for the metric", "brackets around the number"},
    {PATTERN("'(\\d+) (\\S+)'"), 5, "several groups", "(?P<metric>"},
    {PATTERN("\"loss (\\S+)\""), 5, "escape", "single quotes"},
    {PRINTING ALGORITHM "resources: {max_world_size: 2}", 5, "one world size", "give world_size"},
    {PRINTING ALGORITHM "resources: {gpus: 2, world_size: 4}", 5, "gpus only 2", "raise gpus"},
    {PRINTING "\nalgorithm: {rungs: [1], resume: true}", 5, "runs once", "remove resume"},
    {PRINTING "\nalgorithm: {rungs: [9], unit: step}", 5, "not read the step", "(?P<unit>"},
    {BUT_RESOURCES "resources: {world_size: 2}", 5, "objective.pattern", "allowed_world_sizes"},
    {BUT_COMMAND "command: torchrun b.py", 5, "starts each rank itself", "[python, SCRIPT]"},
    {BUT_COMMAND "command: python b \u2014lr 1", 5, "typographic dash", "type - or --"},
    {BUT_COMMAND "command: &c [a, *c]", 5, "lead back to themselves", "use fewer"},
    {BUT_OBJECTIVE "objective: {metric: loss}", 5, "mode is missing", "mode: min"},
    {BUT_ALGORITHM "algorithm:\n  rungs: 1, 2, 4", 6, "not a list", "[1, 2, 4]"},
    {BUT_ALGORITHM "algorithm: {rungs: [1, 2, 2]}", 5, "2 after 2", "rising numbers"},
    {BUT_ALGORITHM "algorithm: {rungs: [0.5]}", 5, "rungs is '0.5'", "a whole number"},
    {BUT_ALGORITHM "algorithm: {rungs: 1, promotion_fraction: 50}", 5, "is '50'", "0.5 or 1/3"},
    {BUT_RESOURCES "resources: {gpus: -1}", 5, "gpus is '-1'", "a whole number from 1"},
    {BUT_RESOURCES "resources: {gpus: 8}", 5, "its batch stays the same", "set global_batch_size"},
    {BUT_RESOURCES "resources: {global_batch_size: 64, micro_batch_size: 3}", 4,
     "no world size keeps the global batch 64 of 'a' with micro-batch 3", "a multiple of 3"},
    {BUT_CANDIDATES "candidates:\n- name: a\n- name: a", 7, "also on line 6", "its own name"},
    {BUT_CANDIDATES "candidates: [{fixed: maybe}]", 5, "fixed is 'maybe'", "true or false"},
    {BUT_CANDIDATES "candidates: [{args: {lr: 1}}]", 5, "args is a mapping", "[--lr, 0.1]"},
    {BUT_CANDIDATES "grid: [a]", 5, "grid has no flags", "{--lr: [0.1, 0.01]}"},
    {BUT_CANDIDATES "grid:\n  --lr:\n", 6, "no values", "give a list"},
    {BUT_CANDIDATES "grid:\n  --lr: 0.1, 0.01", 6, "'0.1, 0.01' for its values", "in brackets"},
    {BUT_CANDIDATES "grid:\n  --lr: 1\n  --lr: 2", 7, "'--lr' twice", "keep one"},
    {BUT_CANDIDATES "grid: {\u2013lr: 1}", 5, "typographic dash", "type - or --"},
    {BUT_CANDIDATES "grid: {--x: [\u22121]}", 5, "typographic dash", "type - or --"},
    {BUT_CANDIDATES "grid: &g {<<: *g}", 5, "or itself", "use fewer"},
    {BUT_CANDIDATES "grid: {a: &v [1, 2, 3, 4, 5, 6, 7], b: *v, c: *v, d: *v, e: *v}", 5,
     "more than 10000 points", "fewer values"},
    {BUT_CANDIDATES "sample: {parameters: {-a: 1}}", 5, "count is missing", "count: 64"},
    {BUT_CANDIDATES "sample: {count: 1}", 5, "parameters is missing", "{log_uniform: "},
    {BUT_CANDIDATES "sample: {count: 1, -a: 1}", 5, "no key '-a'", "count, seed, parameters"},
    {CLEAN "sample: {count: 1e4, parameters: {-a: {uniform: [0, 1]}}}", 6, "10001 candidates",
     "1 to 10000"},
    {SAMPLE "{loguniform: [1, 2]}", 8, "--x has no key 'loguniform'", "did you mean log_uniform?"},
    {SAMPLE "{}", 8, "--x has 0 ranges", "give one"},
    {SAMPLE "{uniform: [1, 2], integer: [1, 2]}", 8, "--x has 2 ranges", "give one"},
    {SAMPLE "{uniform: [0,1, 0,5]}", 8, "its two ends", "{uniform: [1, 8]}"},
    {SAMPLE "{uniform: [2, 1]}", 8, "from 2 to 1", "a lower end, then a higher"},
    {SAMPLE "{uniform: [0, .inf]}", 8, "uniform is '.inf'", "a number such as"},
    {SAMPLE "{uniform: [0, nan]}", 8, "uniform is 'nan'", "a number such as"},
    {SAMPLE "{uniform: [0, 5%]}", 8, "uniform is '5%'", "a number such as"},
    {SAMPLE "{log_uniform: [0, 1]}", 8, "log_uniform has 0", "above 0"},
    {SAMPLE "{integer: [1, 8.5]}", 8, "integer has 8.5", "whole numbers"},
    {SAMPLE "uniform(0, 1)", 8, "'uniform(0, 1)' for its values", "in brackets"},
    {SAMPLE "[a, b, c, d, e, f, g, h,\n      [i]]", 9, "a value of --x is a list", "plain text"},
    {SAMPLE "[a, b]", 6, "count is 3, but the parameters allow only 2", "lower it"},
};

START_TEST(a_refusal_has_file_line_cause_and_fix)
{
    expect_refusal(refusals[_i].text, refusals[_i].line, refusals[_i].cause, refusals[_i].fix);
}
END_TEST

/* `part` is given its number, for each # in it. For the caller to free. */
static char *repeated(const char *head, const char *part, int count, const char *tail)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    fputs(head, file);
    for (int i = 0; i < count; i++)
        for (const char *letter = part; *letter; letter++)
            fprintf(file, *letter == '#' ? "%d" : "%c", *letter == '#' ? i : *letter);
    fputs(tail, file);
    fclose(file);
    return text;
}

static const struct {
    const char *head, *part;
    int count;
    const char *tail, *cause, *fix;
} floods[] = {
    {BUT_COMMAND "command: ", "[", 1000000, "", "brackets are open", "close some"},
    {BUT_COMMAND "command: [", "&a# a,", 100000, "]", "anchors", "use fewer"},
    {BUT_COMMAND "command: ", "a ", 1000000, "", "more than 4096 words", "into a file"},
    {BUT_COMMAND "command: [", "a,", 5000, "]", "more than 4096 words", "into a file"},
    {BUT_COMMAND "command: [&a [], &b [*a,*a,*a,*a,*a,*a,*a,*a], &c [*b,*b,*b,*b,*b,*b,*b,*b], "
                 "&d [*c,*c,*c,*c,*c,*c,*c,*c], &e [*d,*d,*d,*d,*d,*d,*d,*d], ",
     "*e,", 10000, "]", "repeat too much", "use fewer"},
    {BUT_CANDIDATES "grid: {a: &v [1,2,3,4,5,6,7,8,9], b: *v, c: *v, d: ", "long", 200000, "}",
     "is no name", "400 bytes"},
    {BUT_CANDIDATES "grid: {", "f#: 1,", 33, "}", "more than 32 flags", "move some"},
    {BUT_CANDIDATES "candidates: [", "{name: c#},", 10001, "]", "10001 candidates", "1 to 10000"},
};

START_TEST(a_flood_is_refused)
{
    char *text = repeated(floods[_i].head, floods[_i].part, floods[_i].count, floods[_i].tail);

    expect_refusal(text, 5, floods[_i].cause, floods[_i].fix);
    free(text);
}
END_TEST

START_TEST(aliases_cannot_multiply_a_long_word)
{
    char *head = repeated(BUT_COMMAND "command: [&a ", "long", 250000, "");
    char *text = repeated(head, ", *a", 4000, "]");

    expect_refusal(text, 5, "repeat too much", "use fewer");
    free(text);
    free(head);
}
END_TEST

START_TEST(the_largest_search_is_read_and_a_huge_file_is_not)
{
    char *text = repeated(BUT_CANDIDATES "candidates:\n", "- {name: c#, args: --seed #}\n",
                          RF_MAX_CANDIDATES, "");
    struct rf_definition *definition = accepted(text);

    ck_assert_uint_eq(definition->candidate_count, RF_MAX_CANDIDATES);
    ck_assert_str_eq(definition->candidates[9999].args.items[1], "9999");
    rf_definition_destroy(definition);
    free(text);
    text = rf_allocate(9 << 20, 1);
    ck_assert_ptr_null(read_bytes(text, 9 << 20));
    expect_within(error.text, path);
    expect_within(error.text, "too large");
    free(text);
}
END_TEST

START_TEST(a_damaged_file_is_read_or_refused_by_name)
{
    uint64_t seed = 5;

    for (int round = 0; round < 5000; round++) {
        struct rf_definition *definition;
        char text[512];

        snprintf(text, sizeof(text), "%s", RANDOM_OF(&seed, same_as_clean));
        damage(&seed, text, sizeof(text), "[]{}:,&*<-#|'\"\\ \t\n0\xe2\x80\x9c\xff");
        definition = read_bytes(text, strlen(text));
        EXPECT(definition ? definition->candidate_count > 0 : strstr(error.text, path) != NULL,
               "%s", text);
        rf_definition_destroy(definition);
    }
}
END_TEST

static struct rf_definition *sampled(int count, int seed, const char *parameters)
{
    char *text = rf_format(BUT_CANDIDATES "sample: {count: %d, seed: %d, parameters: {%s}}", count,
                           seed, parameters);
    struct rf_definition *definition = accepted(text);

    ck_assert_uint_eq(definition->candidate_count, count);
    free(text);
    return definition;
}

static double argument(const struct rf_definition *definition, uint32_t candidate, size_t index)
{
    return strtod(definition->candidates[candidate].args.items[index], NULL);
}

#define FOUR_KINDS                                                                                 \
    "--lr: {log_uniform: [1e-5, 1e-1]}, --drop: {uniform: [0, 0.5]}, n=: {integer: [2, 8]}, --f: " \
    "[relu, gelu]"

/* Stored searches depend on these very values. */
START_TEST(the_draws_never_change)
{
    expect_words(sampled(3, 1, FOUR_KINDS), "<python><train.py>",
                 "sample-1<--lr><0.05188><--drop><0.4493><n=4><--f><gelu> "
                 "sample-2<--lr><0.0002146><--drop><0.1435><n=6><--f><gelu> "
                 "sample-3<--lr><0.002986><--drop><0.1426><n=3><--f><relu>");
}
END_TEST

START_TEST(more_draws_or_parameters_keep_the_earlier_ones)
{
    struct rf_definition *few = sampled(200, 7, "--lr: {log_uniform: [1e-5, 1e-1]}");
    struct rf_definition *more = sampled(300, 7, "-a: {uniform: [0, 1]}, " FOUR_KINDS);
    struct rf_definition *other = sampled(200, 8, "--lr: {log_uniform: [1e-5, 1e-1]}");
    int alike = 0;

    for (uint32_t i = 0; i < few->candidate_count; i++) {
        ck_assert_double_eq(argument(few, i, 1), argument(more, i, 3));
        alike += argument(few, i, 1) == argument(other, i, 1);
    }
    ck_assert_int_lt(alike, 3);
    rf_definition_destroy(few);
    rf_definition_destroy(more);
    rf_definition_destroy(other);
}
END_TEST

START_TEST(draws_are_even_independent_and_within_their_ends)
{
    struct rf_definition *read =
        sampled(4000, 0,
                "-a: {log_uniform: [1e-5, 1e-1]}, -b: {uniform: [-2, 2]}, -c: {integer: [-1, 2]}, "
                "-d: {uniform: [0.99991234, 0.99992]}");
    int cells[64] = {0}, upper = 0;

    for (uint32_t i = 0; i < read->candidate_count; i++) {
        double a = log10(argument(read, i, 1)) + 5, b = argument(read, i, 3) + 2,
               c = argument(read, i, 5) + 1, d = argument(read, i, 7);

        ck_assert(a >= 0 && a <= 4 && b >= 0 && b <= 4 && c >= 0 && c <= 3 && c == floor(c));
        ck_assert(d >= 0.99991234 && d <= 0.99992);
        cells[16 * (int)fmin(a, 3) + 4 * (int)fmin(b, 3) + (int)c]++;
        upper += d > 0.99991617;
    }
    for (size_t i = 0; i < RF_COUNT_OF(cells); i++)
        EXPECT(cells[i] > 35 && cells[i] < 90, "cell %zu has %d draws for 62.5", i, cells[i]);
    ck_assert(upper > 1900 && upper < 2100);
    rf_definition_destroy(read);
}
END_TEST

START_TEST(no_candidate_is_drawn_twice)
{
    struct rf_definition *read = sampled(60, 0, "-a: {integer: [0, 29]}, -b: [0, 30]");
    uint64_t seen = 0;

    for (uint32_t i = 0; i < read->candidate_count; i++)
        seen |= 1ULL << (int)(argument(read, i, 1) + argument(read, i, 3));
    ck_assert_uint_eq(seen, (1ULL << 60) - 1);
    rf_definition_destroy(read);
}
END_TEST

START_TEST(labels_are_short_and_names_stay_whole)
{
    struct rf_definition *read = accepted(
        BUT_CANDIDATES
        "grid: {--data: /scratch/imagenet/train, model.optimizer.lr=: [1e-3, 0.1]}\n"
        "candidates: [{name: base}, {name: 号号号号号号号号号号号号号号号号号号号号号b}]\n"
        "sample: {count: 1, parameters: {-a: a-value-that-is-far-too-long-for-any-label}}");
    static const char *const labels[] = {"#1 1e-3", "#2 0.1", "base", "#4 ~号号号号号号号号号号b",
                                         "sample-1 a-value-that-is-far-too-long-f~"};

    for (size_t i = 0; i < RF_COUNT_OF(labels); i++)
        ck_assert_str_eq(read->candidates[i].label, labels[i]);
    ck_assert_str_eq(read->candidates[0].name,
                     "data=/scratch/imagenet/train,model.optimizer.lr=1e-3");
    ck_assert_str_eq(read->legends.items[0], "after #N: model.optimizer.lr");
    rf_definition_destroy(read);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_workers_may_be_auto_or_not_stated);
    tcase_add_test(tests, mounts_are_a_list_or_pyxis_own_string);
    tcase_add_test(tests, every_key_is_read);
    tcase_add_test(tests, the_draws_never_change);
    tcase_add_test(tests, more_draws_or_parameters_keep_the_earlier_ones);
    tcase_add_test(tests, draws_are_even_independent_and_within_their_ends);
    tcase_add_test(tests, no_candidate_is_drawn_twice);
    tcase_add_test(tests, labels_are_short_and_names_stay_whole);
    ADD_TABLE(tests, a_typed_file_reads_as_the_clean_one, same_as_clean);
    tcase_add_loop_test(tests, utf16_reads_as_the_clean_one, 0, 4);
    ADD_TABLE(tests, arguments_are_kept_as_typed, candidates);
    ADD_TABLE(tests, a_refusal_has_file_line_cause_and_fix, refusals);
    ADD_TABLE(tests, a_flood_is_refused, floods);
    tcase_add_test(tests, aliases_cannot_multiply_a_long_word);
    tcase_add_test(tests, the_largest_search_is_read_and_a_huge_file_is_not);
    tcase_add_test(tests, a_damaged_file_is_read_or_refused_by_name);
}
