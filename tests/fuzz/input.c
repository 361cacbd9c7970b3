#include "tests/fuzz/input.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The sanitizers keep the real standard error when libFuzzer closes the target's. */
void __sanitizer_report_error_summary(const char *summary);

static void *blocks[1 << 16];
static size_t block_count;

void finding(const char *what)
{
    __sanitizer_report_error_summary(what);
    abort();
}

void require_message(const struct rf_message *message)
{
    REQUIRE(message->text[0]);
    for (const char *letter = message->text; *letter; letter++)
        REQUIRE((unsigned char)*letter >= ' ' && *letter != '\x7f');
}

static void *keep(size_t size)
{
    REQUIRE(block_count < RF_COUNT_OF(blocks));
    blocks[block_count] = calloc(1, size);
    REQUIRE(blocks[block_count]);
    return blocks[block_count++];
}

struct rf_span input_start(const uint8_t *data, size_t size)
{
    return (struct rf_span){(const char *)data, size};
}

struct rf_span input_part(struct rf_span *input)
{
    const char *end = memchr(input->at, '\f', input->length);
    struct rf_span part = {input->at, end ? (size_t)(end - input->at) : input->length};

    *input = (struct rf_span){part.at + part.length, input->length - part.length};
    rf_span_skip(input, "\f");
    rf_span_skip(input, "\n");
    return part;
}

char *input_text(struct rf_span part)
{
    return memcpy(keep(part.length + 1), part.at, part.length);
}

char **input_words(struct rf_span part, int *count)
{
    char **words = keep((part.length + 1) * sizeof(*words));
    struct rf_span word;

    for (*count = 0; part.length && rf_span_next(&part, "\n", &word); ++*count) {
        words[*count] = input_text(word);
        for (size_t i = 0; i < word.length; i++)
            if (!word.at[i])
                words[*count][i] = '\n';
    }
    return words;
}

void input_end(void)
{
    while (block_count)
        free(blocks[--block_count]);
}

const char *scratch_folder(void)
{
    static char folder[PATH_MAX];

    if (!folder[0]) {
        snprintf(folder, sizeof(folder), "%s/fuzz.XXXXXX",
                 getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
        REQUIRE(mkdtemp(folder));
    }
    return folder;
}

char *scratch_file(const char *name, struct rf_span part)
{
    size_t size = strlen(scratch_folder()) + strlen(name) + 2;
    char *path = keep(size);
    int file;

    snprintf(path, size, "%s/%s", scratch_folder(), name);
    unlink(path); /* truncating would make ext4 wait for the disk */
    file = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(file >= 0 && write(file, part.at, part.length) == (ssize_t)part.length);
    close(file);
    return path;
}
