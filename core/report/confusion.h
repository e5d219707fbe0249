/* A classifier's confusion matrix on a page. */
#ifndef REPORT_CONFUSION_H
#define REPORT_CONFUSION_H

#include "report/page.h"

/* Whether a metric is one of those that page_confusion() shows. */
bool is_confusion_metric(const LoomCurve *curve);

/* A table of the history's "confusion/" metrics, if it has any. */
void page_confusion(Page *page, const LoomHistory *history, const char *classes);

#endif
