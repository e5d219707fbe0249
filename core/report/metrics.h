/* A run's metrics on a page. A name such as "map/car" is a part of the family "map". */
#ifndef REPORT_METRICS_H
#define REPORT_METRICS_H

#include "report/page.h"

/* The latest validation's metrics: the whole ones large, and their parts in a table. */
void page_metrics(Page *page, const LoomHistory *history);

/* A chart for each family, in a training, but for the best of a metric so far. */
void page_curves(Page *page, const LoomHistory *history);

#endif
