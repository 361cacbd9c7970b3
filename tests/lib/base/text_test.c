#include "lib/base/text.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *text;
    bool valid;
    uint32_t mebibytes;
} sizes[] = {
    {"0", true, 0},      {"500", true, 500},        {"500M", true, 500}, {"4g", true, 4096},
    {"4GB", true, 4096}, {"2T", true, 2097152},     {"1K", true, 1},     {"2049K", true, 3},
    {"G", false, 0},     {"4B", false, 0},          {"4 G", false, 0},   {"-1", false, 0},
    {"", false, 0},      {"4294967295T", false, 0},
};

START_TEST(memory_sizes)
{
    uint32_t mebibytes = 0;

    ck_assert_int_eq(rf_span_to_mebibytes(rf_span_of(sizes[_i].text), &mebibytes), sizes[_i].valid);
    ck_assert_uint_eq(mebibytes, sizes[_i].mebibytes);
}
END_TEST

START_TEST(text_that_does_not_fit_is_cut_and_says_so)
{
    char buffer[6];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));

    rf_text_add(&text, "%d", 12345);
    ck_assert(!text.cut);
    rf_text_add(&text, "6");
    rf_text_add(&text, "789");
    ck_assert(text.cut && text.length == 5);
    ck_assert_str_eq(buffer, "12345");
}
END_TEST

static const struct {
    const char *text;
    const char *shown;
} messages[] = {
    {"a\nb\x1b[0m\x7f", "a?b?[0m?"},
    {"caf\u00e9 \u20ac \U0001f680", "caf\u00e9 \u20ac \U0001f680"},
    /* A message also goes into JSON, so it has to be UTF-8. */
    {"caf\xe9 x", "caf? x"},
    {"cut short \xe2\x82", "cut short ??"},
    {"\xc2\x9b[2J", "??[2J"},
    {"\xc0\xaf \xe0\x80\xaf \xed\xa0\x80 \xf4\x90\x80\x80", "?? ??? ??? ????"},
};

START_TEST(a_message_is_one_line_of_printable_text)
{
    struct rf_message message;

    rf_message_set(&message, "%s", messages[_i].text);
    ck_assert_str_eq(message.text, messages[_i].shown);
}
END_TEST

START_TEST(a_message_can_wrap_itself)
{
    struct rf_message message = {"cause"};

    rf_message_set(&message, "file: %s; fix", message.text);
    ck_assert_str_eq(message.text, "file: cause; fix");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, memory_sizes, sizes);
    tcase_add_test(tests, text_that_does_not_fit_is_cut_and_says_so);
    ADD_TABLE(tests, a_message_is_one_line_of_printable_text, messages);
    tcase_add_test(tests, a_message_can_wrap_itself);
}
