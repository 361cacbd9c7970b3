#include "lib/launch/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/launch/rank_event.h"

/* A longer line is cut into several, each with the label. */
enum {
    BUFFER_SIZE = 1 << 16,
    MOST_READS_AT_CLOSE = 64
};

struct output {
    int target;
    bool reader_gone;
    size_t length;
    char data[BUFFER_SIZE + 64];
};

/* A full disk loses the output but not the training. */
static void flush(struct output *output)
{
    for (size_t done = 0; done < output->length;) {
        ssize_t written = write(output->target, output->data + done, output->length - done);

        if (written >= 0) {
            done += (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){output->target, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            output->reader_gone = errno == EPIPE;
            break;
        }
    }
    output->length = 0;
}

static void put_line(struct rf_relay *relay, struct output *output, struct rf_span line,
                     bool add_newline)
{
    size_t label_length = strlen(relay->label);

    if (relay->tap)
        relay->tap(relay->context, relay->target, line);
    if (output->length + label_length + line.length + 1 > sizeof(output->data))
        flush(output);
    memcpy(output->data + output->length, relay->label, label_length);
    memcpy(output->data + output->length + label_length, line.at, line.length);
    output->length += label_length + line.length;
    if (add_newline && label_length)
        output->data[output->length++] = '\n';
}

/* Returns 0 if no line is whole. A carriage return ends one too, so that progress bars move. */
static size_t line_length(struct rf_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.at[i] == '\n' ||
            (text.at[i] == '\r' && i + 1 < text.length && text.at[i + 1] != '\n'))
            return i + 1;
    return 0;
}

/* Returns false once nobody reads our output. */
static bool pass_on(struct rf_relay *relay, bool to_the_end)
{
    static struct output output;
    struct rf_span rest = {relay->buffer, relay->length};

    output.target = relay->target;
    output.reader_gone = false;
    for (size_t length; (length = line_length(rest));) {
        struct rf_span line = {rest.at, length};

        rest = (struct rf_span){rest.at + length, rest.length - length};
        if (relay->filter)
            relay->filter(relay->context, &line);
        if (line.length)
            put_line(relay, &output, line, line.length < length);
    }
    if (rest.length && (to_the_end || rest.length == BUFFER_SIZE ||
                        (!relay->whole_lines && !memchr(rest.at, RF_EVENT_MARK, rest.length)))) {
        put_line(relay, &output, rest, true);
        rest.length = 0;
    }
    flush(&output);
    memmove(relay->buffer, rest.at, rest.length);
    relay->length = rest.length;
    return !output.reader_gone;
}

static void finish(struct rf_relay *relay)
{
    pass_on(relay, true);
    close(relay->source);
    free(relay->buffer);
    relay->source = -1;
    relay->buffer = NULL;
}

bool rf_relay_pump(struct rf_relay *relay)
{
    ssize_t got;

    if (relay->source < 0)
        return false;
    if (!relay->buffer)
        relay->buffer = rf_allocate(BUFFER_SIZE, 1);
    got = read(relay->source, relay->buffer + relay->length, BUFFER_SIZE - relay->length);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    relay->length += got > 0 ? (size_t)got : 0;
    /* Closing hands a broken pipe on to the child, as if it wrote there itself. */
    if (got <= 0 || !pass_on(relay, false))
        finish(relay);
    return got > 0;
}

static void pump(void *relay)
{
    rf_relay_pump(relay);
}

void rf_relay_watch(struct rf_relay *relay, void *context, struct rf_loop *loop)
{
    relay->context = context;
    rf_loop_add_reader(loop, (struct rf_reader){&relay->source, pump, relay});
}

void rf_relay_close(struct rf_relay *relay)
{
    /* This is bounded, as a process that escaped its rank may write for ever. */
    for (int i = 0; i < MOST_READS_AT_CLOSE && rf_relay_pump(relay); i++)
        continue;
    if (relay->source >= 0)
        finish(relay);
}
