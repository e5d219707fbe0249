#include "runtime/cluster/weights_transfer.h"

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

void weights_transfer_init(WeightsTransfer *transfer)
{
    *transfer = (WeightsTransfer){.copies = {-1, -1}};
}

bool weights_transfer_load(WeightsTransfer *transfer, const Stored *stored, LoomError *error)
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
        transfer->mapped[file] = mapped;
        transfer->bytes[file] = (size_t)status.st_size;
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

static void send_range(const WeightsTransfer *transfer, uint32_t file, size_t offset, size_t bytes,
                       ControlChannel *channel, const RoutingId *routing_id)
{
    for (size_t end = offset + bytes; offset < end; offset += PIECE_BYTES)
        control_send(channel, routing_id,
                     (ControlHead){.type = CONTROL_PIECE, .file = file, .offset = offset},
                     transfer->mapped[file] + offset, MIN(PIECE_BYTES, end - offset));
}

void weights_transfer_send(const WeightsTransfer *transfer, const Stored *stored, const Plan *plan,
                           int process, ControlChannel *channel, const RoutingId *routing_id)
{
    for (uint32_t file = 0; file < STORED_FILES; file++) {
        if (!transfer->mapped[file])
            continue;
        size_t count, header_bytes = transfer->bytes[file];
        const StoredTensor *tensors = safetensors_list(file_of(stored, (int)file), &count);
        control_send(channel, routing_id,
                     (ControlHead){.type = CONTROL_FILE, .file = file, .offset = header_bytes},
                     NULL, 0);
        for (const StoredTensor *tensor = tensors; tensor < tensors + count; tensor++) {
            header_bytes = MIN(header_bytes, tensor->offset);
            if (is_needed(tensor, plan, process))
                send_range(transfer, file, tensor->offset, tensor->bytes, channel, routing_id);
        }
        send_range(transfer, file, 0, header_bytes, channel, routing_id);
    }
}

bool weights_transfer_take(WeightsTransfer *transfer, const ControlMessage *message,
                           LoomError *error)
{
    const ControlHead *head = &message->head;
    bool begins = head->type == CONTROL_FILE;
    if (head->file >= STORED_FILES || begins != (transfer->copies[head->file] < 0))
        return loom_fail(error, "a piece of the weights came out of turn");
    int *copy = &transfer->copies[head->file];
    if (begins)
        *copy = memfd_create("evloom-weights", MFD_CLOEXEC);
    return (begins ? *copy >= 0 && ftruncate(*copy, (off_t)head->offset) == 0
                   : pwrite(*copy, message->body, message->bytes, (off_t)head->offset) ==
                         (ssize_t)message->bytes) ||
           fail_errno(error, "cannot keep the weights");
}

void weights_transfer_close(WeightsTransfer *transfer)
{
    for (int file = 0; file < STORED_FILES; file++) {
        if (transfer->mapped[file])
            munmap(transfer->mapped[file], transfer->bytes[file]);
        if (transfer->copies[file] >= 0)
            close(transfer->copies[file]);
    }
}
