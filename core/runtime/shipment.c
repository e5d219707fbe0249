#include "runtime/shipment.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    /* Each piece is a sign of life, even on a slow network. */
    PIECE_BYTES = 1 << 18
};

static const Safetensors *file_of(const Stored *stored, int file)
{
    return file == STORED_WEIGHTS ? stored->weights : stored->checkpoint;
}

void shipment_init(Shipment *shipment)
{
    *shipment = (Shipment){.copies = {-1, -1}};
}

bool shipment_load(Shipment *shipment, const Stored *stored, LoomError *error)
{
    for (int file = 0; file < STORED_FILES; file++) {
        const Safetensors *open = file_of(stored, file);
        if (!open)
            continue;
        int descriptor = safetensors_descriptor(open);
        struct stat status;
        char *mapped = fstat(descriptor, &status) == 0 ? mmap(NULL, (size_t)status.st_size,
                                                              PROT_READ, MAP_PRIVATE, descriptor, 0)
                                                       : MAP_FAILED;
        if (mapped == MAP_FAILED)
            return fail_errno(error, "cannot read %s", safetensors_path(open));
        shipment->mapped[file] = mapped;
        shipment->bytes[file] = (size_t)status.st_size;
    }
    return true;
}

/* A tensor is called NODE.NAME, or KIND/NODE.NAME. */
static bool is_needed(const StoredTensor *tensor, const Plan *plan, int process)
{
    if (plan->placement->copies)
        return true;
    const char *name = tensor->name + strcspn(tensor->name, "/.");
    name = *name == '/' ? name + 1 : tensor->name;
    char owner[PLAN_MAX_NAME + 1];
    snprintf(owner, sizeof owner, "%.*s", (int)strcspn(name, "."), name);
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        if (strcmp(node->origin, owner) == 0 &&
            strcmp(node->process, plan->placement->processes[process].name) == 0)
            return true;
    return false;
}

static void send_range(const Shipment *shipment, uint32_t file, size_t offset, size_t bytes,
                       Line *line, const Caller *caller)
{
    for (size_t end = offset + bytes; offset < end; offset += PIECE_BYTES)
        line_send(line, caller, (NoteHead){.type = NOTE_PIECE, .file = file, .offset = offset},
                  shipment->mapped[file] + offset, MIN(PIECE_BYTES, end - offset));
}

void shipment_send(const Shipment *shipment, const Stored *stored, const Plan *plan, int process,
                   Line *line, const Caller *caller)
{
    for (uint32_t file = 0; file < STORED_FILES; file++) {
        if (!shipment->mapped[file])
            continue;
        size_t count, header_bytes = shipment->bytes[file];
        const StoredTensor *tensors = safetensors_list(file_of(stored, (int)file), &count);
        line_send(line, caller, (NoteHead){.type = NOTE_FILE, .file = file, .offset = header_bytes},
                  NULL, 0);
        for (const StoredTensor *tensor = tensors; tensor < tensors + count; tensor++) {
            header_bytes = MIN(header_bytes, tensor->offset);
            if (is_needed(tensor, plan, process))
                send_range(shipment, file, tensor->offset, tensor->bytes, line, caller);
        }
        send_range(shipment, file, 0, header_bytes, line, caller);
    }
}

bool shipment_take(Shipment *shipment, const Note *note, LoomError *error)
{
    const NoteHead *head = &note->head;
    bool begins = head->type == NOTE_FILE;
    if (head->file >= STORED_FILES || begins != (shipment->copies[head->file] < 0))
        return loom_fail(error, "a piece of the weights came out of turn");
    int *copy = &shipment->copies[head->file];
    if (begins)
        *copy = memfd_create("evloom-weights", MFD_CLOEXEC);
    return (begins ? *copy >= 0 && ftruncate(*copy, (off_t)head->offset) == 0
                   : pwrite(*copy, note->body, note->bytes, (off_t)head->offset) ==
                         (ssize_t)note->bytes) ||
           fail_errno(error, "cannot keep the weights");
}

void shipment_close(Shipment *shipment)
{
    for (int file = 0; file < STORED_FILES; file++) {
        if (shipment->mapped[file])
            munmap(shipment->mapped[file], shipment->bytes[file]);
        if (shipment->copies[file] >= 0)
            close(shipment->copies[file]);
    }
}
