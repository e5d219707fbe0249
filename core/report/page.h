/* One HTML page that needs no other file and runs no script. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include <evloom/node.h>

#include <stdio.h>

#include "base/output_file.h"
#include "picture/picture.h"

enum {
    PAGE_COLOURS = 10 /* the style has the classes c0 to c9, which set `color` */
};

/* Markup goes to `html` by fprintf(), and text by page_text(). It must not move while open. */
typedef struct {
    FILE *html;
    char *bytes;
    size_t size;
} Page;

/* Writes everything as far as the heading. */
bool page_open(Page *page, const char *title, LoomError *error);

/* Whatever it holds, it stays text, in an element or a quoted attribute. */
void page_text(Page *page, const char *text);

/* An <img> that holds its picture. */
bool page_picture(Page *page, const Picture *picture, const char *about, LoomError *error);

/* Ends the page, writes it and commits the file. */
bool page_commit(Page *page, OutputFile *file, LoomError *error);

/* Harmless on a zeroed page. */
void page_close(Page *page);

#endif
