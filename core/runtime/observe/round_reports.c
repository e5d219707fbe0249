#include "runtime/observe/round_reports.h"

#include <stdlib.h>

#include "base/error.h"

/* The first round on which the node has not reported; NULL without memory. */
static RoundReports *first_unreported(OpenRounds *rounds, int node)
{
    RoundReports **link = &rounds->oldest;
    while (*link && (*link)->nodes[node].reported)
        link = &(*link)->next;
    if (!*link)
        *link = calloc(1, sizeof(RoundReports) + (size_t)rounds->node_count * sizeof(NodeReport));
    return *link;
}

static void append(Attachment **link, Attachment *attachment)
{
    while (*link)
        link = &(*link)->next;
    *link = attachment;
}

bool open_rounds_add(OpenRounds *rounds, int node, const Envelope *envelope, void *attached,
                     size_t bytes, LoomError *error)
{
    RoundReports *reports = first_unreported(rounds, node);
    Attachment *attachment = reports ? malloc(sizeof *attachment) : NULL;
    if (!attachment) {
        free(attached);
        return fail_errno(error, "cannot keep a report");
    }
    *attachment = (Attachment){.data = attached, .bytes = bytes};
    NodeReport *entry = &reports->nodes[node];
    if (envelope->type == WIRE_TENSOR) {
        append(&entry->tensors, attachment);
        return true;
    }
    append(&entry->metrics, attachment);
    entry->report = envelope->report;
    entry->reported = true;
    reports->reported++;
    return true;
}

RoundReports *open_rounds_complete(const OpenRounds *rounds)
{
    RoundReports *reports = rounds->oldest;
    return reports && reports->reported == rounds->node_count ? reports : NULL;
}

static void free_attachments(Attachment *attachment)
{
    while (attachment) {
        Attachment *next = attachment->next;
        free(attachment->data);
        free(attachment);
        attachment = next;
    }
}

void open_rounds_drop_oldest(OpenRounds *rounds)
{
    RoundReports *reports = rounds->oldest;
    for (int node = 0; node < rounds->node_count; node++) {
        free_attachments(reports->nodes[node].metrics);
        free_attachments(reports->nodes[node].tensors);
    }
    rounds->oldest = reports->next;
    free(reports);
}

void open_rounds_free(OpenRounds *rounds)
{
    while (rounds->oldest)
        open_rounds_drop_oldest(rounds);
}
