#include "plugin/job_submit/script_options.h"

#include <string.h>

#include "plugin/script_header.h"

/* Scripts may have megabytes, and this runs under slurmctld's locks. */
enum {
    HEADER_BYTES = 1 << 15
};

struct header {
    struct rf_span lines;
    struct rf_span options; /* what is left of the current line */
    char word[RF_MAX_OPTION_LENGTH + 64];
};

/* sbatch gives its command line, and has read the header itself. */
static void open_header(const job_desc_msg_t *job, struct header *header)
{
    const char *script = job->submit_line ? NULL : job->script;

    header->lines = (struct rf_span){script, script ? strnlen(script, HEADER_BYTES) : 0};
    header->options = rf_span_of("");
}

static bool next_word(struct header *header)
{
    struct rf_text word = rf_text_in(header->word, sizeof(header->word));

    while (!rf_directive_next_word(&header->options, &word))
        if (!rf_span_next(&header->lines, "\n", &header->options) ||
            !rf_directive_open(&header->options))
            return false;
    return true;
}

static bool next_option(struct header *header)
{
    while (next_word(header))
        if (strncmp(header->word, "--dp-", strlen("--dp-")) == 0)
            return true;
    return false;
}

bool rf_script_has_request(const job_desc_msg_t *job)
{
    struct header header;

    open_header(job, &header);
    return header.lines.at && next_option(&header);
}

bool rf_script_read_request(const job_desc_msg_t *job, struct rf_request *request,
                            struct rf_message *error)
{
    struct header header;

    for (open_header(job, &header); next_option(&header);) {
        struct rf_span value = rf_span_of(header.word + strlen("--")), name = value;
        int option = 0;

        rf_span_next(&value, "=", &name);
        while (option < RF_OPTION_COUNT && !rf_span_is(name, rf_options[option].name))
            option++;
        if (option == RF_OPTION_COUNT)
            return RF_FAIL(error, "the script has --%.*s, which is no option; see sbatch --help",
                           RF_SHOWN(name));
        if (!value.at && next_word(&header))
            value.at = header.word;
        if (!rf_request_set(request, option, value.at, error))
            return false;
    }
    return true;
}
