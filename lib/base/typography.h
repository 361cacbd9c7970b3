/* Undoes what editors, chats and web pages do to a search file. */
#pragma once

#include <stddef.h>

/* A copy for the caller to free, with the same lines, and its length in `*size`. UTF-16 becomes
 * UTF-8. Outside straight quotes, odd spaces become plain ones, invisible marks go, and curly
 * quotes around a word become straight. A Markdown fence becomes a comment. */
char *rf_typography_undo(const char *text, size_t *size);
