#include "tests/planner/support/suite.h"

#include <stdlib.h>

void expect_within(const char *text, const char *part)
{
    EXPECT(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
}

uint32_t random_between(uint64_t *seed, uint32_t least, uint32_t most)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return least + (uint32_t)((*seed >> 32) % ((uint64_t)most - least + 1));
}

void damage(uint64_t *seed, char *text, size_t size, const char *alphabet)
{
    for (uint32_t edits = random_between(seed, 1, 3); edits > 0 && text[0]; edits--) {
        size_t length = strlen(text), at = random_between(seed, 0, length - 1);
        uint32_t kind = random_between(seed, 0, 9);

        if (kind == 0) {
            text[at] = '\0';
        } else if (kind < 3) {
            memmove(text + at, text + at + 1, length - at);
        } else {
            if (kind < 6 && length + 1 < size)
                memmove(text + at + 1, text + at, length - at + 1);
            text[at] = alphabet[random_between(seed, 0, strlen(alphabet) - 1)];
        }
    }
}

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argc ? argv[0] : "planner");
    TCase *tests = tcase_create("all");
    SRunner *runner;
    int failed;

    /* Only a hang is a failure, and meson's timeout catches that. */
    tcase_set_timeout(tests, 0);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
