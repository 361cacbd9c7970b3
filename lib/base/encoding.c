#include "lib/base/encoding.h"

#include <stdlib.h>
#include <string.h>

/* These are the C library's. In a conda environment, iconv.h is GNU libiconv's, and would make the
 * monitor need that library. */
void *iconv_open(const char *to, const char *from);
size_t iconv(void *converter, char **from, size_t *left, char **to, size_t *room);
int iconv_close(void *converter);

/* This is YAML's rule: the file begins with a byte-order mark, or else with an ASCII character. */
static const char *utf16_name(const char *bytes, size_t size)
{
    if (size < 2)
        return NULL;
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

char *rf_to_utf8(const char *bytes, size_t *size, struct rf_message *error)
{
    const char *encoding = utf16_name(bytes, *size);
    size_t left = *size, room = encoding ? 2 * left : left;
    char *text = calloc(room + 1, 1), *from = (char *)bytes, *to = text;

    if (!text) {
        rf_message_set(error, "out of memory");
        return NULL;
    }
    if (encoding) {
        void *converter = iconv_open("UTF-8", encoding);

        if ((intptr_t)converter == -1) {
            rf_message_set(error, "iconv cannot load its module for UTF-16; save it as UTF-8");
            free(text);
            return NULL;
        }
        iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
    }
    memcpy(to, from, left);
    *size = (size_t)(to - text) + left;
    return text;
}
