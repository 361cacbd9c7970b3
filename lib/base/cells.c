#include "lib/base/cells.h"

#include <csv.h>
#include <string.h>

#include "lib/base/allocate.h"

uint32_t rf_letters_in(const char *text)
{
    uint32_t count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

struct rf_cell rf_cell_of(const char *name, uint32_t width)
{
    uint32_t letters = rf_letters_in(name), kept = letters > width ? width - 1 : letters;
    struct rf_cell cell;
    int bytes = 0;

    for (uint32_t count = 0; name[bytes] && (count += (name[bytes] & 0xc0) != 0x80) <= kept;)
        bytes++;
    snprintf(cell.text, sizeof(cell.text), "%.*s%*s", bytes, name, (int)(width - kept),
             letters > width ? "~" : "");
    return cell;
}

void rf_print_csv_text(FILE *csv, const char *text)
{
    char first = text[strspn(text, " ")];
    char *safe = rf_format("%s%s", first && strchr("=+-@", first) ? "'" : "", text);

    csv_fwrite(csv, safe, strlen(safe));
    free(safe);
}
