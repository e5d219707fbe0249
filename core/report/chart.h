/* A line chart on a page. */
#ifndef REPORT_CHART_H
#define REPORT_CHART_H

#include "report/page.h"

typedef struct {
    const char *name;
    const LoomPoint *points; /* in order of step */
    size_t count;
    bool dotted; /* marks each point; otherwise many points are drawn as the means of runs */
} Series;

/* Both axes start at 0. Points that are not finite are left out. */
void page_chart(Page *page, const char *title, const Series *series, size_t count);

#endif
