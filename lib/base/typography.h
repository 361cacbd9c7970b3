/* Editors, chats and web pages put look-alikes in the place of plain characters: curly quotes,
 * no-break spaces, en dashes and invisible marks. This module knows them, so that a file reads as
 * it looks. It takes UTF-8 that ends with a NUL, and allocates nothing. */
#pragma once

#include <stddef.h>

/* Sets `*plain` to what the text at `at` stands for, which is NUL for an invisible mark, and
 * returns how many bytes that takes. Any other byte stands for itself. */
size_t rf_plain_letter(const char *at, char *plain);

/* For formats in which straight quotes protect their content, such as YAML and CSV. Outside such
 * quotes, odd spaces become plain ones, invisible marks go, and curly quotes around a word become
 * straight. A Markdown fence becomes a comment. It works in place, and returns the new size. */
size_t rf_typography_undo(char *text, size_t size);
