#include "report/cost_table.h"

#include <math.h>

#include "report/costs.h"

static void write_row(Page *page, const CostRow *row)
{
    fputs("<tr><td>", page->html);
    page_text(page, row->name);
    fprintf(page->html, "</td><td>%.0f</td><td>%.3f</td><td>%.3f</td><td>%.3f</td><td>",
            row->parameters, row->dense_multiply_adds * 1e-6, row->multiply_adds * 1e-6,
            row->additions * 1e-6);
    if (!isnan(row->sparsity))
        fprintf(page->html, "%.2f%%", 100 * row->sparsity);
    fprintf(page->html, "</td><td>%.3f</td></tr>\n", row->joules * 1e6);
}

void page_costs(Page *page, const Plan *plan, const LoomHistory *history)
{
    Costs costs = {.plan = plan};
    for (const LoomCurve *curve = history->curves; curve < history->curves + history->count;
         curve++)
        costs_add(&costs, curve->node, curve->name, curve->points[curve->count - 1].value);
    CostRow rows[PLAN_MAX_NODES + 1];
    int networks = costs_tabulate(&costs, rows);
    if (!networks)
        return;
    fprintf(page->html,
            "<h2>Cost of a window</h2>\n<p>Operations are in millions. The energy is an estimate, "
            "at %g pJ for a multiply-add and %g pJ for an addition.</p>\n<div class=\"wide\">"
            "<table>\n<tr><th>node</th><th>parameters</th><th>multiply-adds if dense</th>"
            "<th>multiply-adds</th><th>additions by spikes</th><th>spike sparsity</th>"
            "<th>energy, µJ</th></tr>\n",
            plan->picojoules.multiply_add, plan->picojoules.addition);
    for (int i = 0; i <= networks; i++)
        write_row(page, &rows[i]);
    fputs("</table></div>\n", page->html);
}
