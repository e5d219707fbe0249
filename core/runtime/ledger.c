#include "runtime/ledger.h"

#include <stdlib.h>

#include "base/error.h"

/* The first round on which the node has not reported; NULL without memory. */
static Page *open_page(Ledger *ledger, int node)
{
    Page **link = &ledger->oldest;
    while (*link && (*link)->entries[node].reported)
        link = &(*link)->next;
    if (!*link)
        *link = calloc(1, sizeof(Page) + (size_t)ledger->node_count * sizeof(Entry));
    return *link;
}

static void append(Parcel **link, Parcel *parcel)
{
    while (*link)
        link = &(*link)->next;
    *link = parcel;
}

bool ledger_file(Ledger *ledger, int node, const Envelope *envelope, void *attached, size_t bytes,
                 LoomError *error)
{
    Page *page = open_page(ledger, node);
    Parcel *parcel = page ? malloc(sizeof *parcel) : NULL;
    if (!parcel) {
        free(attached);
        return fail_errno(error, "cannot keep a report");
    }
    *parcel = (Parcel){.data = attached, .bytes = bytes};
    Entry *entry = &page->entries[node];
    if (envelope->type == WIRE_TENSOR) {
        append(&entry->tensors, parcel);
        return true;
    }
    append(&entry->figures, parcel);
    entry->report = envelope->report;
    entry->reported = true;
    page->reported++;
    return true;
}

Page *ledger_complete(const Ledger *ledger)
{
    Page *page = ledger->oldest;
    return page && page->reported == ledger->node_count ? page : NULL;
}

static void free_parcels(Parcel *parcel)
{
    while (parcel) {
        Parcel *next = parcel->next;
        free(parcel->data);
        free(parcel);
        parcel = next;
    }
}

void ledger_drop_oldest(Ledger *ledger)
{
    Page *page = ledger->oldest;
    for (int node = 0; node < ledger->node_count; node++) {
        free_parcels(page->entries[node].figures);
        free_parcels(page->entries[node].tensors);
    }
    ledger->oldest = page->next;
    free(page);
}

void ledger_free(Ledger *ledger)
{
    while (ledger->oldest)
        ledger_drop_oldest(ledger);
}
