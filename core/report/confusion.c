#include "report/confusion.h"

#include "data/confusion.h"

enum {
    MOST_WRITTEN = 20, /* with more classes a cell is only a patch of colour */
    MOST_CLASSES = 200,
};

static const char style[] =
    "<style>.confusion{border-spacing:1px;overflow-wrap:normal}"
    ".confusion th{font-weight:500;vertical-align:bottom}.confusion "
    "td{text-align:center;padding:4px 10px}"
    ".confusion td:last-child{text-align:right}.confusion th[scope=row]{white-space:nowrap}"
    ".confusion.tall span{writing-mode:vertical-rl}"
    ".confusion.dense{font-size:8px;line-height:8px}"
    ".confusion.dense td,.confusion.dense th{padding:0!important;min-width:8px}</style>\n";

static bool begins_with(const char *name, const char *family)
{
    return strncmp(name, family, strlen(family)) == 0;
}

bool is_confusion_metric(const LoomCurve *curve)
{
    return begins_with(curve->name, CONFUSION_FAMILY) || begins_with(curve->name, RECALL_FAMILY);
}

static double value_of(const LoomHistory *history, const char *name)
{
    for (const LoomCurve *curve = history->curves; curve < history->curves + history->count;
         curve++)
        if (strcmp(curve->name, name) == 0)
            return curve->points[curve->count - 1].value;
    return 0;
}

static void write_class(Page *page, const char *classes, int class_id)
{
    char name[LOOM_CLASS_NAMES_BYTES];
    page_text(page, loom_class_spelt(classes, class_id, name));
}

static void write_row(Page *page, const LoomHistory *history, const char *classes, int truth)
{
    int count = loom_class_count(classes);
    double cells[MOST_CLASSES] = {0}, samples = 0;
    for (int found = 0; found < count; found++) {
        char name[CONFUSION_NAME_BYTES];
        samples += cells[found] = value_of(history, confusion_name(classes, truth, found, name));
    }
    fputs("<tr><th scope=\"row\">", page->html);
    write_class(page, classes, truth);
    fputs("</th>", page->html);
    for (int found = 0; found < count; found++) {
        if (cells[found] == 0) {
            fputs("<td></td>", page->html);
            continue;
        }
        fprintf(page->html, "<td style=\"background:rgba(%s,%.2f)\" title=\"%.0f taken for ",
                found == truth ? "47,126,216" : "232,119,46", 0.1 + 0.6 * cells[found] / samples,
                cells[found]);
        write_class(page, classes, found);
        fputs("\">", page->html);
        if (count <= MOST_WRITTEN)
            fprintf(page->html, "%.0f", cells[found]);
        fputs("</td>", page->html);
    }
    if (samples > 0)
        fprintf(page->html, "<td>%.3f</td>", cells[truth] / samples);
    fputs("</tr>\n", page->html);
}

void page_confusion(Page *page, const LoomHistory *history, const char *classes)
{
    int count = loom_class_count(classes);
    bool any = false;
    for (size_t i = 0; i < history->count; i++)
        any |= begins_with(history->curves[i].name, CONFUSION_FAMILY);
    if (!any)
        return;
    fputs("<h2>Confusion matrix</h2>\n", page->html);
    if (count > MOST_CLASSES) {
        fprintf(page->html, "<p>It is not drawn for more than %d classes.</p>\n", MOST_CLASSES);
        return;
    }
    fprintf(page->html,
            "%s<p>A row holds the samples of one true class, by the class that they were taken "
            "for.</p>\n<div style=\"overflow-x:auto\"><table class=\"confusion%s%s\">\n"
            "<tr><th></th>",
            style, strlen(classes) > 80 ? " tall" : "", count > MOST_WRITTEN ? " dense" : "");
    for (int found = 0; found < count; found++) {
        fputs("<th scope=\"col\"><span>", page->html);
        write_class(page, classes, found);
        fputs("</span></th>", page->html);
    }
    fputs("<th scope=\"col\">accuracy</th></tr>\n", page->html);
    for (int truth = 0; truth < count; truth++)
        write_row(page, history, classes, truth);
    fputs("</table></div>\n", page->html);
}
