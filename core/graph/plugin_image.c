#include "graph/plugin_image.h"

#include <elf.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

#define MOST_IMAGE_BYTES (UINT64_C(1) << 40)

enum {
    PACKED_RELOCATIONS = 19, /* SHT_RELR, which older headers lack */
    FOREIGN = 1,             /* the address of whatever another library defines */
};

typedef struct {
    int descriptor;
    const char *bytes;
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Shdr *sections;
} ElfFile;

/* An aligned table of the file, or NULL. */
static const void *table_at(const ElfFile *file, uint64_t offset, uint64_t bytes)
{
    bool inside = offset <= file->size && bytes <= file->size - offset && offset % 8 == 0;
    return inside ? file->bytes + offset : NULL;
}

static bool holds(const PluginImage *image, const void *address, size_t bytes)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)image->memory;
    return offset < image->bytes && bytes <= image->bytes - offset;
}

static bool holds_struct(const PluginImage *image, const void *address, size_t bytes)
{
    return holds(image, address, bytes) && (uintptr_t)address % alignof(void *) == 0;
}

/* Or it is NULL. */
static bool holds_text(const PluginImage *image, const char *text)
{
    return !text || (holds(image, text, 1) &&
                     memchr(text, 0, (size_t)(image->memory + image->bytes - text)));
}

static bool map_segment(PluginImage *image, const ElfFile *file, const Elf64_Phdr *segment)
{
    size_t page = (size_t)getpagesize(), lead = segment->p_vaddr % page;
    size_t end = segment->p_vaddr + segment->p_filesz;
    if (segment->p_filesz > segment->p_memsz || segment->p_offset > file->size ||
        segment->p_filesz > file->size - segment->p_offset)
        return false;
    if (!segment->p_filesz)
        return true;
    if (mmap(image->memory + segment->p_vaddr - lead, segment->p_filesz + lead,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file->descriptor,
             (off_t)(segment->p_offset - lead)) == MAP_FAILED)
        return false;
    memset(image->memory + end, 0,
           MIN(ROUND_UP(end, page), segment->p_vaddr + segment->p_memsz) - end);
    return true;
}

static bool map_segments(PluginImage *image, const ElfFile *file)
{
    size_t count = file->header->e_phnum;
    const Elf64_Phdr *segments = table_at(file, file->header->e_phoff, count * sizeof *segments);
    for (size_t i = 0; segments && i < count; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        if (MAX(segments[i].p_vaddr, segments[i].p_memsz) > MOST_IMAGE_BYTES)
            return false;
        image->bytes = MAX(image->bytes, segments[i].p_vaddr + segments[i].p_memsz);
    }
    void *memory = mmap(NULL, image->bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!segments || memory == MAP_FAILED)
        return false;
    image->memory = memory;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && !map_segment(image, file, &segments[i]))
            return false;
    return true;
}

/* Sets the pointer at `offset` to `value`, or with `adds` adds that. */
static void patch(PluginImage *image, uint64_t offset, uintptr_t value, bool adds)
{
    if (offset >= image->bytes || !holds_struct(image, image->memory + offset, sizeof value))
        return;
    uintptr_t *pointer = (uintptr_t *)(image->memory + offset);
    *pointer = adds ? *pointer + value : value;
}

/* In data, every 64-bit processor's relocations are a symbol's address, or 0's, and an addend. */
static void relocate(PluginImage *image, const Elf64_Rela *entries, size_t count,
                     const Elf64_Sym *symbols, size_t symbol_count)
{
    for (const Elf64_Rela *entry = entries; entry < entries + count; entry++) {
        size_t index = ELF64_R_SYM(entry->r_info);
        if (index >= symbol_count || !ELF64_R_TYPE(entry->r_info))
            continue;
        uintptr_t own = (uintptr_t)image->memory + symbols[index].st_value + entry->r_addend;
        bool foreign = index && symbols[index].st_shndx == SHN_UNDEF;
        patch(image, entry->r_offset, foreign ? FOREIGN : own, false);
    }
}

/* An even entry is an offset, and an odd one has a bit for each of the next 63 pointers. */
static void relocate_packed(PluginImage *image, const uint64_t *entries, size_t count)
{
    uint64_t next = 0;
    for (size_t i = 0; i < count; i++) {
        bool bitmap = entries[i] & 1;
        next = bitmap ? next : entries[i];
        uint64_t bits = bitmap ? entries[i] >> 1 : 1;
        for (int bit = 0; bit < (bitmap ? 63 : 1); bit++, next += sizeof(uintptr_t))
            if (bits >> bit & 1)
                patch(image, next, (uintptr_t)image->memory, true);
    }
}

static void find_list(PluginImage *image, const ElfFile *file, const Elf64_Sym *symbols,
                      size_t count, const Elf64_Shdr *names)
{
    static const char wanted[] = "loom_catalog";
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
        uint64_t at = names->sh_offset + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF && at < file->size - sizeof wanted &&
            memcmp(file->bytes + at, wanted, sizeof wanted) == 0 && symbol->st_value < image->bytes)
            image->list = (const LoomCatalog *)(image->memory + symbol->st_value);
    }
}

static bool link_image(PluginImage *image, const ElfFile *file)
{
    const Elf64_Shdr *end = file->sections + file->header->e_shnum, *dynamic = file->sections;
    while (dynamic < end && dynamic->sh_type != SHT_DYNSYM)
        dynamic++;
    const Elf64_Sym *symbols =
        dynamic < end ? table_at(file, dynamic->sh_offset, dynamic->sh_size) : NULL;
    if (!symbols || dynamic->sh_link >= file->header->e_shnum)
        return false;
    size_t symbol_count = dynamic->sh_size / sizeof *symbols;
    for (const Elf64_Shdr *section = file->sections; section < end; section++) {
        const void *entries = table_at(file, section->sh_offset, section->sh_size);
        if (entries && section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC)
            relocate(image, entries, section->sh_size / sizeof(Elf64_Rela), symbols, symbol_count);
        else if (entries && section->sh_type == PACKED_RELOCATIONS)
            relocate_packed(image, entries, section->sh_size / sizeof(uint64_t));
    }
    find_list(image, file, symbols, symbol_count, &file->sections[dynamic->sh_link]);
    return !image->list || holds_struct(image, image->list, sizeof *image->list);
}

static bool holds_ports(const PluginImage *image, const LoomPort *port)
{
    if (!port)
        return true;
    while (holds_struct(image, port, sizeof *port) && port->name) {
        if (!holds_text(image, port->name) || !holds_text(image, port->about))
            return false;
        port++;
    }
    return holds_struct(image, port, sizeof *port);
}

static bool holds_options(const PluginImage *image, const LoomOption *option)
{
    if (!option)
        return true;
    while (holds_struct(image, option, sizeof *option) && option->name) {
        const char *texts[] = {option->name, option->fallback, option->about, option->choices,
                               option->extensions};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            if (!holds_text(image, texts[i]))
                return false;
        option++;
    }
    return holds_struct(image, option, sizeof *option);
}

/* A subsampler's type is left for a constructor to complete, whose one call this makes instead. */
static bool prepare_type(const PluginImage *image, const LoomNodeType *type)
{
    if (!holds_struct(image, type, sizeof *type) || !type->name || !holds_text(image, type->name))
        return false;
    if (type->about || type->process)
        return holds_text(image, type->about) && holds_ports(image, type->inputs) &&
               holds_ports(image, type->outputs) && holds_options(image, type->options);
    LoomSubsamplerType *subsampler = (LoomSubsamplerType *)type;
    if (!holds(image, subsampler, sizeof *subsampler) ||
        !holds_text(image, subsampler->method.about) ||
        !holds_options(image, subsampler->method.options))
        return false;
    loom_subsampler_complete(LOOM_INTERFACE, subsampler);
    return true;
}

static bool prepare_types(const PluginImage *image)
{
    const LoomCatalog *list = image->list;
    if (!list || list->interface != LOOM_INTERFACE)
        return true;
    for (const LoomNodeType *const *type = list->first; type != list->end; type++)
        if (!holds_struct(image, type, sizeof(void *)) || !prepare_type(image, *type))
            return false;
    return true;
}

static bool read_image(PluginImage *image, ElfFile *file, LoomError *error)
{
    const Elf64_Ehdr *header = file->header = table_at(file, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_type != ET_DYN)
        return loom_fail(error, "it is not a shared library");
    file->sections = table_at(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    if (!file->sections || !map_segments(image, file) || !link_image(image, file))
        return loom_fail(error, "it is not a whole shared library");
    return prepare_types(image) ||
           loom_fail(error, "its node types' tables are not constants of its own, so they cannot "
                            "be read without running it");
}

bool plugin_image_open(PluginImage *image, const char *path, LoomError *error)
{
    *image = (PluginImage){0};
    ElfFile file = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.descriptor < 0)
        return fail_errno(error, "cannot read it");
    struct stat status;
    file.size = fstat(file.descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
    file.bytes = bytes;
    bool read = bytes == MAP_FAILED ? loom_fail(error, "it is not a shared library")
                                    : read_image(image, &file, error);
    if (bytes != MAP_FAILED)
        munmap(bytes, file.size);
    close(file.descriptor);
    return read;
}

void plugin_image_close(PluginImage *image)
{
    if (image->memory)
        munmap(image->memory, image->bytes);
    *image = (PluginImage){0};
}
