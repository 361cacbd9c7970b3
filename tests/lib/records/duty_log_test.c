/* Training logs as programs write them, and as people and spreadsheets save them. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/records/duty_log.h"
#include "tests/planner/support/suite.h"

#define HEADER "epoch,world_size,gpu_seconds,epoch_train_seconds\n"
#define SEMICOLONS "epoch;world_size;gpu_seconds;epoch_train_seconds\n"
#define ROWS "1,4,320,100\n2,4,680,100\n3,8,1040,60\n"
#define OBJECT(epoch, ranks, total, seconds)                                  \
    "{\"epoch\":" #epoch ",\"world_size\":" #ranks ",\"gpu_seconds\":" #total \
    ",\"epoch_train_seconds\":" #seconds "}"
#define FIRST OBJECT(1, 4, 320, 100)
#define SECOND OBJECT(2, 4, 680, 100)
#define THIRD OBJECT(3, 8, 1040, 60)
#define DUTIES "1:0.8 2:0.9 3:0.75 "

static struct rf_message error;
static char duties[512], warnings[4096];

/* Through a pipe, which cannot be read twice. */
static bool read_bytes(const char *bytes, size_t size)
{
    struct rf_text duty_text = rf_text_in(duties, sizeof(duties));
    struct rf_text warning_text = rf_text_in(warnings, sizeof(warnings));
    struct rf_duty_log log;
    char path[32];
    int ends[2];
    bool sound;

    EXPECT(pipe(ends) == 0 && write(ends[1], bytes, size) == (ssize_t)size, "cannot write the log");
    close(ends[1]);
    snprintf(path, sizeof(path), "/dev/fd/%d", ends[0]);
    sound = rf_duty_log_read(path, &log, &error);
    close(ends[0]);
    for (size_t i = 0; i < log.count; i++) {
        const struct rf_epoch_record *epoch = &log.epochs[i];
        double duty = epoch->time.compute / epoch->time.seconds;

        EXPECT(isnan(duty) || (duty >= 0 && duty <= 1.02), "a duty of %g", duty);
        rf_text_add(&duty_text, isnan(duty) ? "%d:- " : "%d:%.4g ", (int)epoch->epoch, duty);
    }
    for (size_t i = 0; i < log.warnings.count; i++)
        rf_text_add(&warning_text, "%s\n", log.warnings.items[i]);
    rf_duty_log_clear(&log);
    return sound;
}

static void expect_duties(const char *bytes, size_t size, const char *expected, const char *warning)
{
    EXPECT(read_bytes(bytes, size), "%s", error.text);
    ck_assert_str_eq(duties, expected);
    if (warning)
        expect_within(warnings, warning);
    else
        ck_assert_str_eq(warnings, "");
}

static const char *const same_as_clean[] = {
    HEADER ROWS,
    "\xef\xbb\xbf" HEADER "1,4,320,100\r\n2,4,680,100\r3,8,1040,60",
    HEADER "1,4,320,100\r\r\n\n   \n2,4,680,100\n,,,\n3,8,1040,60\n,,,\n\n",
    "sep=;\nRun 7, \"best so far\n\n" SEMICOLONS "1;4;320,0;100\n2;4;680;100\n3;8;1.040,0;60\n",
    SEMICOLONS "1,0;4;320;100\n2;4;680;100\n3;8;\"1\u00a0040\";60\n",
    SEMICOLONS "1;4;320.125;100.0390625\n2;4;680.125;100\n3;8;1'040.125;60\n",
    "Epoch \tWorld Size\tGPU seconds\tEpoch train seconds (s)\tnote\n1\t4\t320\t100\t\n"
    "2\t4\t680\t100\ta, b\n3\t8\t1040\t60\n",
    "note,epoch_train_seconds,gpu_seconds,world_size,epoch\n\"a,\n\"\"b\"\"\",100,320,4,1\n"
    "5\" disk, \"100\" , 680, 4, 2\n#3,60,1040,8,3\n",
    "note," HEADER "\"best\" run,1,4,320,100\n\"x\",2,4,680,100\n\"a\" \"b\",3,8,1040,60\n",
    "epoch world_size gpu_seconds epoch_train_seconds\n1\t4 \t320\t100\n2 4 \"680\"\t100\n3 8 1040 "
    "60",
    HEADER "1.0,4.0,3.2e2,1E+02,\n2.0,4.0,680.,100,\n3.0,8.0,\"1,040.0\",60,\n",
    HEADER "3,8,1040,60\n1,4,320,100\n2,4,680,100\n",
    HEADER "1,4,320,100\n1,4,320,100\n2,4,680,100\n" HEADER ROWS,
    HEADER "1,4,320,100\n# resumed, 2 nodes\nworld_size,epoch,gpu_seconds,epoch_train_seconds\n"
           "4,2,680,100\n8,3,1040,60\n",
    "```\n| epoch | `world_size` | `gpu_seconds` | `epoch_train_seconds` |\n|--:|--:|--:|--:|\n"
    "| 1 | 4 | 320 | 100 |\n| 2 | 4 | 680 | 100 |\n| 3 | 8 | 1040 | 60 |\n```\n",
    "epoch  world_size  gpu_seconds  epoch_train_seconds\n 1  4   320  100 \n 2  4   680  100\n"
    " 3  8  1040   60\n",
    /* Lightning: its own epoch counts from 0, and each call has a row. */
    "epoch,loss,progress/epoch,progress/epoch_train_seconds,progress/gpu_seconds,"
    "progress/world_size,step\n0,2.5,,,,,9\n0,,1.0,100.0,320.0,4.0,9\n1,1.5,,,,,19\n"
    "1,,2.0,100.0,,,19\n1,,2.0,,680.0,4.0,19\n2,,3.0,60.0,1040.0,8.0,29\n2,0.5,,,,,29\n",
    "epoch,run-7 - world_size,run-7 - gpu_seconds,run-7 - gpu_seconds__MIN,"
    "run-7 - epoch_train_seconds\n1,4,320,0,100\n2,4,680,0,100\n3,8,1040,0,60\n",
    HEADER "1,4,100,\n1,4,320,100\n1,4,320,NaN\n2,4,500,\n2,4,680,100\n3,8,1040,60\n",
    HEADER "0,4,,\n" ROWS "4,8,,\n",
    FIRST "\n" SECOND "\n" THIRD "\n",
    "\xef\xbb\xbf" FIRST "\r\n\r\n" SECOND "\r" THIRD,
    "[\n" FIRST ",\n" SECOND ",\n" THIRD "\n]\n",
    "// run 7\n{\"world_size\":4}\n" FIRST "\n{\"epoch\":1.5,\"loss\":NaN}\n" SECOND "\n" THIRD,
    "{\"progress\":" FIRST ",\"epoch\":0}\n" OBJECT(
        "2", 4.0, " 680 ", 1e2) "\n"
                                "{\"epoch\":2,\"Progress/Epoch\":3,\"progress/"
                                "world_size\":8,\n\"progress/gpu_seconds\":1040,"
                                "\"progress/epoch_train_seconds\":60}",
};

START_TEST(a_saved_log_reads_as_the_clean_one)
{
    expect_duties(same_as_clean[_i], strlen(same_as_clean[_i]), DUTIES, NULL);
}
END_TEST

START_TEST(utf16_reads_as_the_clean_one)
{
    const char *text = _i & 2 ? HEADER ROWS : FIRST "\r\n" SECOND "\r\n" THIRD;
    unsigned char wide[1024] = {0};
    size_t size = 2, low = _i & 1;

    wide[low] = 0xff;
    wide[!low] = 0xfe;
    for (; *text; size += 2)
        wide[size + low] = (unsigned char)*text++;
    expect_duties((const char *)wide, size, DUTIES, NULL);
}
END_TEST

START_TEST(the_zeros_that_a_crash_leaves_are_passed_over)
{
    static const char text[] = FIRST "\n\0\0\0\0" SECOND "\n" THIRD "\n\0\0";

    expect_duties(text, sizeof(text) - 1, DUTIES, NULL);
}
END_TEST

static const struct {
    const char *text, *duties, *warning;
} histories[] = {
    {HEADER "0,4,320,100\n1,4,680,100\n", "0:0.8 1:0.9 ", NULL},
    {HEADER "1,4,0,100\n2,4,400,100\n", "1:0 2:1 ", NULL},
    {HEADER "1,4,40,100\n2,4,80,100\n3,4,120,100\n", "1:0.1 2:0.1 3:0.1 ", NULL},
    {HEADER "2,4,680,100\n3,8,1040,60\n", "2:- 3:0.75 ", ":2: the log begins at epoch 2"},
    {HEADER "1,4,680,100\n2,8,1040,60\n", "1:- 2:0.75 ", "a duty of 1.7, above 1"},
    {HEADER "1,4,320,100\n3,4,700,100\n4,4,900,100\n6,4,999,100\n", "1:0.8 3:- 4:0.5 6:- ",
     "epoch before it (and 1 more like it)"},
    /* Resumes: the counter begins again, comes from the checkpoint, or runs on. */
    {HEADER ROWS "4,8,240,60\n5,8,600,60\n", DUTIES "4:0.5 5:0.75 ", ":5: gpu_seconds falls"},
    {HEADER ROWS "4,8,900,60\n5,8,1140,60\n", DUTIES "4:- 5:0.5 ", "no duty for epoch 4"},
    {HEADER ROWS "2,4,600,100\n3,4,800,100\n", DUTIES "2:0.7 3:0.5 ", "goes back to epoch 2"},
    {HEADER ROWS "3,4,200,100\n4,4,500,100\n", DUTIES "3:0.5 4:0.75 ", "goes back to epoch 3"},
    {HEADER ROWS "2,4,1240,100\n", DUTIES "2:0.5 ", "goes back to epoch 2"},
    {HEADER ROWS "1,4,200,100\n", DUTIES "1:0.5 ", "goes back to epoch 1"},
    {HEADER ROWS "2,4,340,100\n3,4,540,100\n", DUTIES "2:- 3:0.5 ", "does not tell where"},
    {HEADER "1,4,404,100\n", "1:1.01 ", "just above 1"},
    {HEADER "1,4,320,100\n2,4,360,100\n3,4,380,100\n", "1:0.8 2:0.1 3:0.05 ", "hardly grows"},
    {HEADER "1,4,n/a,100\n2,4,680,100\n3,8,1040,60\n", "1:- 2:- 3:0.75 ", "has no gpu_seconds"},
    {HEADER "1,4,320,100\n2,,680,100\n3,8,1040,60\n", "1:0.8 3:0.75 ", "2 has no world_size"},
    {HEADER "1,4,320,0\n2,4,680,100\n", "2:0.9 ", "1 has no epoch_train_seconds"},
    {HEADER ROWS "4,8,14", DUTIES, ":5: the last line is cut short"},
    {HEADER ROWS "4,8,1400,\"6", DUTIES, ":5: the last line is cut short"},
    {HEADER ",GPUs,s,s\n" ROWS, DUTIES, ":2: this row has no numbers"},
    {FIRST "\n" SECOND "\n" THIRD "\n{\"epoch\":4,\"wor", DUTIES, ":4: the last line is cut short"},
    {FIRST "\n{\"epoch\":\n" SECOND "\n" THIRD, DUTIES, ":2: this is not a whole JSON object"},
    {"loading\n" FIRST "\n" SECOND "\n" THIRD, DUTIES, ":1: this is not a whole JSON object"},
    {HEADER "1,4,320,100\n2,4,680,100\n3,8,\"1,040\",60\n", DUTIES, "'1,040' is read as 1040,"},
    {SEMICOLONS "1;4;320;100\n2;4;680;100\n3;8;1.040;60\n", DUTIES, "'1.040' is read as 1040,"},
    {SEMICOLONS "1;4;320,000;100\n", "1:0.8 ", "'320,000' is read as 320,"},
    {HEADER "1,4,3.200,1.000\n", "1:0.8 ", NULL},
};

START_TEST(duty_is_right_or_absent_with_a_warning)
{
    expect_duties(histories[_i].text, strlen(histories[_i].text), histories[_i].duties,
                  histories[_i].warning);
}
END_TEST

static const struct {
    const char *text, *cause, *fix;
} refusals[] = {
    {"\n", " is empty", "give a log with epoch, world_size"},
    {HEADER, " has no whole epoch", "at the end of each"},
    {"PK\3\4", " is a workbook", "save the sheet as CSV"},
    {"loss\n0.5\n", ":1: this is neither JSON Lines nor a table", "give a log that has them"},
    {"Run 7\nepoch,gpu_seconds,epoch_train_seconds\n", ":2: there is no column world_size", "must"},
    {"gpu_seconds," HEADER, ":1: there are two columns for gpu_seconds", "keep one"},
    {"{\"epoch\":1,\"world_size\":4,\"epoch_train_seconds\":9}", "1 has no gpu_seconds",
     "log epoch"},
    {HEADER "1,4,320,5,100\n", ":2: this row has 5 cells and the header 4", "put quotes around"},
    {HEADER "1,320,100\n" ROWS, ":2: this row has 3 cells", "complete the row"},
    {HEADER "1,4,\"320,100\n" ROWS, ":2: a quote is never closed", "close it"},
    {HEADER "1,4,about 320,100\n", ":2: gpu_seconds is 'about 320'", "correct it"},
    {HEADER "1,4,320,1:40\n", ":2: epoch_train_seconds is '1:40'", "correct it"},
    {HEADER "1,4,\"32\"0,100\n", ":2: gpu_seconds is '\"32\"0'", "correct it"},
    {HEADER "1,4,inf,100\n", ":2: gpu_seconds is 'inf'", "correct it"},
    {HEADER "1,4,#DIV/0!,100\n", ":2: gpu_seconds is '#DIV/0!'", "correct it"},
    {HEADER "1,4,-320,100\n", ":2: gpu_seconds is -320", "from 0"},
    {HEADER "1.5,4,320,100\n", ":2: epoch is 1.5", "whole number"},
    {HEADER "1,0,320,100\n", ":2: world_size is 0", "from 1"},
    {HEADER ROWS "Total,,2040,260\n", ":5: epoch is 'Total'", "delete the row"},
    {HEADER ROWS ",,2040,260\n", ":5: this row has no epoch", "add it"},
    {SEMICOLONS "1;4;3,200;1,000\n", ":2: '3,200' can be 3200 or 3.2", "without thousands"},
    {FIRST "\r\n\r\n" OBJECT(2, true, 680, 100), ":3: world_size is 'true'", "correct it"},
};

START_TEST(a_refusal_has_file_line_cause_and_fix)
{
    EXPECT(!read_bytes(refusals[_i].text, strlen(refusals[_i].text)), "it gave %s", duties);
    expect_within(error.text, "/dev/fd/");
    expect_within(error.text, refusals[_i].cause);
    expect_within(error.text, refusals[_i].fix);
}
END_TEST

START_TEST(a_damaged_log_is_read_or_refused_by_name)
{
    uint64_t seed = 7;

    for (int round = 0; round < 5000; round++) {
        char text[1024];

        snprintf(text, sizeof(text), "%s", RANDOM_OF(&seed, same_as_clean));
        damage(&seed, text, sizeof(text), "{}[]:,;.|#\"\\ \t\r\n019e-\xff");
        EXPECT(read_bytes(text, strlen(text)) ? *duties != 0
                                              : strstr(error.text, "/dev/fd/") != NULL,
               "%s", text);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_saved_log_reads_as_the_clean_one, same_as_clean);
    tcase_add_loop_test(tests, utf16_reads_as_the_clean_one, 0, 4);
    tcase_add_test(tests, the_zeros_that_a_crash_leaves_are_passed_over);
    ADD_TABLE(tests, duty_is_right_or_absent_with_a_warning, histories);
    ADD_TABLE(tests, a_refusal_has_file_line_cause_and_fix, refusals);
    tcase_add_test(tests, a_damaged_log_is_read_or_refused_by_name);
}
