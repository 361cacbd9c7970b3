/* What the fuzz targets share. An input is text that a person can read and write as a seed: form
 * feeds cut it into parts, and a part that stands for a list has a word on each line. */
#ifndef RANKFIT_TESTS_FUZZ_INPUT_H
#define RANKFIT_TESTS_FUZZ_INPUT_H

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A broken promise is a finding too. */
#define REQUIRE(condition) ((condition) ? (void)0 : finding(#condition))
_Noreturn void finding(const char *what);
/* Not empty, and one line of printable text. */
void require_message(const struct rf_message *message);

/* Copies have blocks of their own size, so that a read past the end shows. They last until
 * input_end. */
struct rf_span input_start(const uint8_t *data, size_t size);
/* Empty when none is left. */
struct rf_span input_part(struct rf_span *input);
char *input_text(struct rf_span part);
/* NULL-terminated. A NUL in the part stands for a line break in a word. */
char **input_words(struct rf_span part, int *count);
void input_end(void);

/* The folder is empty at first, and lasts as long as the process. */
const char *scratch_folder(void);
/* Writes the part to that name in the folder, and returns the path. */
char *scratch_file(const char *name, struct rf_span part);

#endif
