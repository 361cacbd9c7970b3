#include "lib/doctor/plugin_file.h"

#include <errno.h>
#include <fcntl.h>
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

#if RF_IS_WHEEL
uint32_t rf_plugin_file_version(const char *path, const char *type, struct rf_message *error)
{
    (void)type;
    return RF_FAIL(error, "cannot read %s, as pip builds rankfit without libelf", path);
}

bool rf_plugin_file_exports(const char *path, const char *symbol)
{
    (void)path;
    (void)symbol;
    return false;
}
#else
#include <gelf.h>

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

/* `elf` is NULL if the file is missing or is no ELF file, and libelf's calls take that. */
struct elf_file {
    int descriptor;
    Elf *elf;
};

static struct elf_file open_elf(const char *path)
{
    struct elf_file file = {open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), NULL};

    if (file.descriptor >= 0 && elf_version(EV_CURRENT) != EV_NONE)
        file.elf = elf_begin(file.descriptor, ELF_C_READ, NULL);
    return file;
}

static void close_elf(struct elf_file file)
{
    elf_end(file.elf);
    if (file.descriptor >= 0)
        close(file.descriptor);
}

static bool is_for_another_processor(Elf *elf)
{
    struct elf_file self = open_elf("/proc/self/exe");
    GElf_Ehdr ours, theirs;
    bool differs = gelf_getehdr(self.elf, &ours) && gelf_getehdr(elf, &theirs) &&
                   ours.e_machine != theirs.e_machine;

    close_elf(self);
    return differs;
}

uint32_t rf_plugin_file_version(const char *path, const char *type, struct rf_message *error)
{
    struct elf_file file = open_elf(path);
    int cause = errno;
    struct rf_span its_type = exported_bytes(file.elf, "plugin_type");
    struct rf_span number = exported_bytes(file.elf, "plugin_version");
    uint32_t version = 0, accepted = 0;

    if (number.length == sizeof(version))
        memcpy(&version, number.at, sizeof(version));
    if (file.descriptor < 0)
        rf_message_set(error, "cannot read %s: %s", path, strerror(cause));
    else if (!version || !its_type.length)
        rf_message_set(error, "%s is no Slurm plugin, or is cut short", path);
    else if (is_for_another_processor(file.elf))
        rf_message_set(error, "%s is built for another kind of processor", path);
    else if (!rf_span_is((struct rf_span){its_type.at, its_type.length - 1}, type))
        rf_message_set(error, "%s is a plugin of type %.*s, not %s", path, RF_SHOWN(its_type),
                       type);
    else
        accepted = version;
    close_elf(file);
    return accepted;
}

bool rf_plugin_file_exports(const char *path, const char *symbol)
{
    struct elf_file file = open_elf(path);
    bool exports = exported_bytes(file.elf, symbol).length > 0;

    close_elf(file);
    return exports;
}
#endif
