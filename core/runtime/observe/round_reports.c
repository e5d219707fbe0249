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

bool open_rounds_add(OpenRounds *rounds, int node, const Envelope *envelope, Attachment attachment,
                     LoomError *error)
{
    RoundReports *reports = first_unreported(rounds, node);
    if (!reports)
        return fail_errno(error, "cannot keep a report");
    NodeReport *entry = &reports->nodes[node];
    if (envelope->type == WIRE_TENSOR)
        return LIST_ADD(&entry->tensors, attachment, error);
    entry->metrics = attachment;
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

void open_rounds_drop_oldest(OpenRounds *rounds)
{
    RoundReports *reports = rounds->oldest;
    for (NodeReport *entry = reports->nodes; entry < reports->nodes + rounds->node_count; entry++) {
        free(entry->metrics.data);
        for (size_t i = 0; i < entry->tensors.count; i++)
            free(entry->tensors.items[i].data);
        free(entry->tensors.items);
    }
    rounds->oldest = reports->next;
    free(reports);
}

void open_rounds_free(OpenRounds *rounds)
{
    while (rounds->oldest)
        open_rounds_drop_oldest(rounds);
}
