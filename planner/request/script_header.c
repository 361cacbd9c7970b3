#include "planner/request/script_header.h"

#include <ctype.h>

/* Leaves the line's options in it, if it is a directive. False if it is a command. */
static bool open_line(struct rf_span *line, bool skips_scron)
{
    struct rf_span trimmed = rf_span_trim(*line);
    bool in_header = trimmed.length == 0 || trimmed.at[0] == '#';

    /* Only scrontab allows blanks before its mark. */
    if (!skips_scron && rf_span_skip(&trimmed, "#SCRON"))
        *line = trimmed;
    else if (!rf_span_skip(line, "#SBATCH"))
        line->length = 0;
    return in_header;
}

static bool next_word(struct rf_span *options, struct rf_text *word, bool *has_fault)
{
    char quote = 0;

    for (; options->length && (quote || *options->at != '#'); options->at++, options->length--) {
        char letter = *options->at;

        if (letter == '\\' && options->length > 1) {
            options->length--;
            rf_text_add(word, "%c", *++options->at);
        } else if (quote ? letter == quote : letter == '"' || letter == '\'') {
            quote = (char)(quote ? 0 : letter);
        } else if (quote || !isspace((unsigned char)letter)) {
            rf_text_add(word, "%c", letter);
        } else if (word->length) {
            break;
        }
    }
    *has_fault |= quote || word->cut;
    return word->length > 0;
}

bool rf_script_header_next(struct rf_script_header *header)
{
    struct rf_text word = rf_text_in(header->word, sizeof(header->word));

    while (!next_word(&header->options, &word, &header->has_fault)) {
        if (!rf_span_next(&header->lines, "\n", &header->options) ||
            !open_line(&header->options, header->skips_scron)) {
            header->lines = header->options = rf_span_of(NULL);
            return false;
        }
    }
    return true;
}
