#include "lib/doctor/plugin_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *rf_version_text(uint32_t version, char text[static 16])
{
    snprintf(text, 16, "%u.%02u.%u", version >> 16 & 0xff, version >> 8 & 0xff, version & 0xff);
    return text;
}

uint32_t rf_version_parse(struct rf_span text)
{
    uint32_t version = 0, number;
    struct rf_span part;

    for (int i = 0; i < 3; i++) {
        if (!rf_span_next(&text, i < 2 ? "." : "-", &part) ||
            !rf_span_to_count(part, UINT8_MAX, &number))
            return 0;
        version = version << 8 | number;
    }
    return version;
}

static struct rf_span bytes_of(Elf *elf, const GElf_Sym *symbol)
{
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    GElf_Shdr header;
    GElf_Addr offset;

    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return rf_span_of(NULL);
    offset = symbol->st_value - header.sh_addr;
    if (offset > data->d_size || symbol->st_size > data->d_size - offset)
        return rf_span_of(NULL);
    return (struct rf_span){(const char *)data->d_buf + offset, symbol->st_size};
}

/* What dlsym would point at; empty if there is no such symbol. */
static struct rf_span exported_bytes(Elf *elf, const char *wanted)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *table;

        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        table = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

            if (name && strcmp(name, wanted) == 0)
                return bytes_of(elf, &symbol);
        }
    }
    return rf_span_of(NULL);
}

/* EM_NONE if the file does not say. */
static unsigned processor_of(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Ehdr header;
    unsigned processor = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;

    elf_end(elf);
    if (descriptor >= 0)
        close(descriptor);
    return processor;
}

static uint32_t read_version(Elf *elf, const char *path, const char *wanted_type,
                             struct rf_message *error)
{
    struct rf_span type = exported_bytes(elf, "plugin_type");
    struct rf_span number = exported_bytes(elf, "plugin_version");
    unsigned own_processor = processor_of("/proc/self/exe");
    uint32_t version = 0;

    if (number.length == sizeof(version))
        memcpy(&version, number.at, sizeof(version));
    if (!version || !type.length)
        rf_message_set(error, "%s is no Slurm plugin, or is cut short", path);
    else if (own_processor != EM_NONE && processor_of(path) != own_processor)
        rf_message_set(error, "%s is built for another kind of processor", path);
    else if (!rf_span_is((struct rf_span){type.at, type.length - 1}, wanted_type))
        rf_message_set(error, "%s is a plugin of type %.*s, not %s", path, RF_SHOWN(type),
                       wanted_type);
    else
        return version;
    return 0;
}

uint32_t rf_plugin_file_version(const char *path, const char *type, struct rf_message *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint32_t version;
    Elf *elf;

    if (descriptor < 0) {
        rf_message_set(error, "cannot read %s: %s", path, strerror(errno));
        return 0;
    }
    elf_version(EV_CURRENT);
    elf = elf_begin(descriptor, ELF_C_READ, NULL); /* libelf's calls take a NULL from it */
    version = read_version(elf, path, type, error);
    elf_end(elf);
    close(descriptor);
    return version;
}

bool rf_plugin_file_exports(const char *path, const char *symbol)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool exports;
    Elf *elf;

    if (descriptor < 0)
        return false;
    elf_version(EV_CURRENT);
    elf = elf_begin(descriptor, ELF_C_READ, NULL);
    exports = exported_bytes(elf, symbol).length > 0;
    elf_end(elf);
    close(descriptor);
    return exports;
}
