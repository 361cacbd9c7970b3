/* What a pattern reads from the output of programs as they really print. */
#include "lib/base/allocate.h"
#include "lib/search/pattern.h"
#include "tests/planner/support/suite.h"

#define LOSS "val loss (\\S+)"

/* Lists the matches as METRIC or UNIT:METRIC, and a pattern's faults in their own words. */
static struct rf_message read_in_pieces(const char *expression, struct rf_span output, size_t piece)
{
    struct rf_message found, error;
    struct rf_text text = rf_text_in(found.text, sizeof(found.text));
    struct rf_pattern *pattern = rf_pattern_create(expression, &error);
    struct rf_line line = {0};

    EXPECT(pattern, "%s", error.text);
    for (size_t at = 0; at < output.length; at += piece) {
        struct rf_span rest = {output.at + at, rf_min(piece, output.length - at)};

        while (rf_line_take(&line, &rest)) {
            double metric, unit = 0;
            enum rf_match match = rf_pattern_match(pattern, &line, &metric, &unit, &error);

            if (match == RF_BAD_MATCH)
                rf_text_add(&text, "<%s>", error.text);
            else if (match == RF_MATCH && rf_pattern_has_unit(pattern))
                rf_text_add(&text, "<%g:%g>", unit, metric);
            else if (match == RF_MATCH)
                rf_text_add(&text, "<%g>", metric);
        }
    }
    rf_pattern_destroy(pattern);
    free(line.text);
    return found;
}

static const struct {
    const char *pattern, *output, *matches;
} outputs[] = {
    {LOSS, "val loss 0.5\ntrain loss 9\nval loss 0.25\r\nval loss 0.1", "<0.5><0.25>"},
    {LOSS, "val loss 1.5e-03\nval loss -2E+2\nval loss +.5\n", "<0.0015><-200><0.5>"},
    {LOSS, "val loss nan\nval loss NaN,\nval loss -inf\n", "<nan><nan><-inf>"},
    {LOSS, "val loss 93.2%\nval loss 0.3, acc 9\nval loss '0.4'}\nval loss 0.5.\n",
     "<93.2><0.3><0.4><0.5>"},
    {LOSS, "val loss tensor(0.31, device='cuda:0')\nval loss np.float64(2.5)\n", "<0.31><2.5>"},
    {LOSS, "val loss improved\nval loss information\nval loss --\n", ""},
    {LOSS, "val loss 1,024\n",
     "<the pattern takes '1,024' for the metric, which is not one number>"},
    {LOSS, "val loss 2k\n", "<the pattern takes '2k' for the metric, which is not one number>"},
    {LOSS "\n", "val loss 1 val loss 2\n", "<1>"},
    /* These are tqdm's bars, plain, cleared and nested, and Keras's. */
    {LOSS, "\r 10%|█   | val loss 9 \r100%|████| val loss 0.5 \n", "<0.5>"},
    {LOSS, "\r 10% val loss 9\r               \r\n", ""},
    {LOSS, "\n\r 10% val loss 9\033[A\n\r 90% val loss 8\033[A\n", ""},
    {LOSS, "val loss 9\b\b\b\b\b\b\b\b\b\bval loss 0.5\nval loss 9\033[2K\033[1Gok\n", "<0.5>"},
    {"^" LOSS "$", "\033[1;32mval loss \033[0m\033(B0.5\033[K\n", "<0.5>"},
    {"^" LOSS, "\033]0;val loss 9\aval \033]8;;file:///a\033\\loss 0.5\n", "<0.5>"},
    {"│ loss . (\\S+)", "│ loss │ 0.5 │\n", "<0.5>"},
    {LOSS, "\xff\xc3 val loss 0.5\n", "<0.5>"},
    {"step (?P<unit>\\d+):.*?val loss (?P<metric>\\S+)", "step 0: a 1, val loss 4.2\n", "<0:4.2>"},
    {"(train|val) (?<metric>[\\d.]+) at (?<unit>\\S+)", "val 0.5 at 1.0\n", "<1:0.5>"},
    {"(?i)epoch (?P<unit>\\d+)/\\d+ .*" LOSS, "Epoch 2/8 val loss 3\n", "<2:3>"},
    {"loss(?: (\\d+))?", "loss\nloss 2\n", "<2>"},
};

START_TEST(output_is_read_however_it_is_cut)
{
    for (size_t piece = 1; piece < 300; piece *= 3) {
        struct rf_message found =
            read_in_pieces(outputs[_i].pattern, rf_span_of(outputs[_i].output), piece);

        ck_assert_str_eq(found.text, outputs[_i].matches);
    }
}
END_TEST

START_TEST(both_ends_of_a_very_long_line_are_read)
{
    char *output = rf_format("first 1 %*s last 2\nlast 3\n", 5 << 20, "");
    struct rf_message first = read_in_pieces("first (\\d)", rf_span_of(output), 4096);
    struct rf_message last = read_in_pieces(".*last (\\d)", rf_span_of(output), 4096);

    ck_assert_str_eq(first.text, "<1>");
    ck_assert_str_eq(last.text, "<2><3>");
    free(output);
}
END_TEST

START_TEST(a_pattern_that_would_never_end_is_at_fault)
{
    char *output = rf_format("%060d! 5\n", 0);

    expect_within(read_in_pieces("^(?:\\d+\\w?)+ (\\d)", rf_span_of(output), 64).text,
                  "takes too long on a line of 63 bytes");
    free(output);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, output_is_read_however_it_is_cut, outputs);
    tcase_add_test(tests, both_ends_of_a_very_long_line_are_read);
    tcase_add_test(tests, a_pattern_that_would_never_end_is_at_fault);
}
