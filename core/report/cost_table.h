/* The networks' costs on a page. */
#ifndef REPORT_COST_TABLE_H
#define REPORT_COST_TABLE_H

#include "graph/plan.h"
#include "report/page.h"

/* A heading and a table, unless the history has no costs. */
void page_costs(Page *page, const Plan *plan, const LoomHistory *history);

#endif
