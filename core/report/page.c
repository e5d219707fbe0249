#include "report/page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2330;--faint:#5d6878;--line:#dde2ea;--card:#fff;"
    "background:#f4f6f9}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e8f0;--faint:#9aa5b5;--line:#313947;"
    "--card:#1a202b;background:#11151c}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);max-width:1180px;margin:0 auto;"
    "padding:16px 20px 48px;overflow-wrap:anywhere}\n"
    "h1{font-size:24px;margin-bottom:4px}h2{font-size:18px;margin:28px 0 6px}\n"
    "h2::first-letter{text-transform:uppercase}\n"
    "p,figcaption,dt{color:var(--faint)}p{margin:4px 0 10px}\n"
    "dl{display:flex;flex-wrap:wrap;gap:12px}dd{margin:0;font-size:24px;font-weight:600}\n"
    "dl div,figure,table{background:var(--card);border:1px solid var(--line);border-radius:8px;"
    "margin:0;padding:10px 14px}\n"
    "th,td{padding:2px 14px;text-align:right;font-variant-numeric:tabular-nums}\n"
    "th:first-child,td:first-child{text-align:left;padding-left:0}\n"
    ".grid{display:grid;gap:12px;grid-template-columns:repeat(auto-fill,minmax(min(100%,440px),"
    "1fr))}\n"
    ".grid.small{grid-template-columns:repeat(auto-fill,minmax(min(100%,270px),1fr))}\n"
    "figure b{color:var(--ink);margin-right:8px}svg,img{display:block;width:100%}\n"
    ".key{margin-right:12px;display:inline-block}\n"
    ".key svg{display:inline;width:24px;margin-right:5px;stroke:currentColor;stroke-width:3}\n"
    ".d1{stroke-dasharray:7 4}.d2{stroke-dasharray:2 3}\n"
    ".chart text{fill:var(--faint);font-size:12px}.chart line{stroke:var(--line)}\n"
    ".chart polyline{fill:none;stroke:currentColor;stroke-width:1.8;stroke-linejoin:round}\n"
    ".chart circle{fill:currentColor}\n"
    ".bands polygon{fill:currentColor;opacity:.09;pointer-events:none}\n"
    ".strong{font-weight:700;color:var(--ink)}.strong .key svg{stroke-width:6}\n"
    ".strong polyline{stroke-width:4.5}.strong circle{r:5.5px}.faint{opacity:.6}\n"
    ".chart line.level{stroke:var(--ink);stroke-dasharray:6 5}.chart text.level{fill:var(--ink)}\n"
    ".verdict{font-size:19px;color:var(--ink)}.strip .interval circle{opacity:1}\n"
    ".interval .bar{stroke:currentColor;stroke-width:3}.interval .zero{stroke:var(--ink)}\n"
    ".bands svg:has(g:hover) g:not(:hover){opacity:.1}.bands g:hover polygon{opacity:.25}\n"
    ".wide{overflow-x:auto;margin-bottom:16px}.wide table{width:100%;border-spacing:0}\n"
    ".wide th,.wide td{white-space:nowrap}.wide td{border-top:1px solid var(--line)}\n"
    "small{color:var(--faint)}.bands{margin-bottom:16px}\n"
    ".strip{width:40%;min-width:260px;padding:0;font-weight:400}.strip svg{height:28px}\n"
    ".strip circle{opacity:.55}.strip .mean{stroke:var(--ink);stroke-width:2}\n"
    ".grid.pairs{grid-template-columns:1fr 1fr}\n"
    ".view{position:relative}.view img{image-rendering:pixelated}\n"
    ".view svg{position:absolute;top:0}.view text{fill:currentColor;paint-order:stroke;stroke:#000;"
    "stroke-width:.25em}\n"
    ".view rect{fill:none;stroke:currentColor;stroke-width:2;vector-effect:non-scaling-stroke}\n"
    ".truth{color:#4ade80;stroke-dasharray:5 3}.found{color:#ffb347}\n"
    ".c0{color:#2f7ed8}.c1{color:#e8772e}.c2{color:#2ba05a}.c3{color:#c9459b}\n"
    ".c4{color:#8467d7}.c5{color:#b59a12}.c6{color:#1aa6b0}.c7{color:#d9453d}\n"
    ".c8{color:#7f8a99}.c9{color:#9c6644}\n";

bool page_open(Page *page, const char *title, LoomError *error)
{
    *page = (Page){0};
    page->html = open_memstream(&page->bytes, &page->size);
    if (!page->html)
        return fail_errno(error, "cannot begin a page");
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<title>",
          page->html);
    page_text(page, title);
    fprintf(page->html, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<h1>", style);
    page_text(page, title);
    fputs("</h1>\n", page->html);
    return true;
}

void page_text(Page *page, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(page->html, "&#%d;", *text);
        else
            fputc(*text, page->html);
}

bool page_picture(Page *page, const Picture *picture, const char *about, LoomError *error)
{
    size_t count;
    unsigned char *png = picture_png(picture, &count, error);
    if (!png)
        return false;
    fputs("<img alt=\"", page->html);
    page_text(page, about);
    fputs("\" src=\"data:image/png,", page->html);
    for (size_t i = 0; i < count; i++)
        fprintf(page->html, isascii(png[i]) && isalnum(png[i]) ? "%c" : "%%%02X", png[i]);
    fputs("\">", page->html);
    free(png);
    return true;
}

bool page_commit(Page *page, OutputFile *file, LoomError *error)
{
    fputs("</body>\n</html>\n", page->html);
    if (fflush(page->html) != 0 || ferror(page->html))
        return fail_errno(error, "cannot hold the page");
    return output_file_write(file, page->bytes, page->size, error) &&
           output_file_commit(file, error);
}

void page_close(Page *page)
{
    if (page->html)
        fclose(page->html);
    free(page->bytes);
    *page = (Page){0};
}
