/* The container of ROS 2 that is an SQLite database: the tables `topics` and `messages`. */
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/library.h"
#include "base/numbers.h"
#include "formats/bag.h"

/* clang-format off */
#define SQLITE_SYMBOLS(X) \
    X(sqlite3_bind_int64) X(sqlite3_close) X(sqlite3_column_blob) X(sqlite3_column_bytes) \
    X(sqlite3_column_int64) X(sqlite3_db_config) X(sqlite3_errmsg) X(sqlite3_exec) \
    X(sqlite3_finalize) X(sqlite3_limit) X(sqlite3_open_v2) X(sqlite3_prepare_v2) \
    X(sqlite3_reset) X(sqlite3_step)
/* clang-format on */

enum {
    PAGE_BYTES_AT = 16,
    PAGES_AT = 28,
    HEADER_BYTES = 100,
    URI_BYTES = 3 * PATH_MAX + 32,
};

typedef struct {
    struct {
        SQLITE_SYMBOLS(LIBRARY_MEMBER)
    } calls;
    sqlite3 *database;
    sqlite3_stmt *messages;
    bool cut; /* it is shorter than its header says */
} Db3;

static bool fail(const Db3 *self, LoomError *error)
{
    return loom_fail(error, "it is no ROS 2 bag, or is damaged: %s",
                     self->calls.sqlite3_errmsg(self->database));
}

/* An immutable database takes no locks and makes no files beside it, but ignores a journal. */
static void compose_uri(const char *path, bool immutable, char *uri)
{
    char *next = stpcpy(uri, *path == '/' ? "file://" : "file:");
    for (size_t i = 0; path[i] && i < PATH_MAX; i++)
        next += snprintf(next, 4, path[i] == '/' ? "%c" : "%%%02X", (unsigned char)path[i]);
    stpcpy(next, immutable ? "?immutable=1" : "");
}

/* A recorder that was killed leaves its last messages in one. */
static bool has_journal(const char *path)
{
    char journal[PATH_MAX + 8];
    snprintf(journal, sizeof journal, "%s-wal", path);
    struct stat status;
    return stat(journal, &status) == 0 && status.st_size > 0;
}

static bool open_database(Bag *bag, LoomError *error)
{
    Db3 *self = bag->state;
    Source *source = &bag->decoder->source;
    if (source_left(source) < HEADER_BYTES)
        return loom_fail(error, "the SQLite file is truncated within its header");
    int64_t page_bytes = __builtin_bswap16(get_u16(source->next + PAGE_BYTES_AT));
    page_bytes = page_bytes > 1 ? page_bytes : 1 << 16;
    int64_t claimed = page_bytes * __builtin_bswap32(get_u32(source->next + PAGES_AT));
    /* SQLite would fill up a part of a page with zeros, so it gets a copy without that. */
    source->nameless |= source->size % page_bytes != 0;
    char copy[PATH_MAX] = "", uri[URI_BYTES];
    bool opened = source_make_seekable(source, copy, error) &&
                  (!*copy || truncate(copy, source->size - source->size % page_bytes) == 0 ||
                   fail_errno(error, "cannot shorten its copy"));
    const char *path = *copy ? copy : bag->decoder->file_path;
    bool journal = has_journal(path);
    self->cut = source->size < claimed && !journal;
    source->size -= *copy ? source->size % page_bytes : 0;
    compose_uri(path, !journal, uri);
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    opened =
        opened && (self->calls.sqlite3_open_v2(uri, &self->database, flags, NULL) == SQLITE_OK ||
                   fail(self, error));
    if (*copy)
        unlink(copy);
    return opened;
}

static Bytes column_bytes(const Db3 *self, sqlite3_stmt *row, int column)
{
    const uint8_t *first = self->calls.sqlite3_column_blob(row, column);
    return (Bytes){first, (size_t)self->calls.sqlite3_column_bytes(row, column)};
}

static bool prepare(const Db3 *self, const char *query, sqlite3_stmt **statement, LoomError *error)
{
    return self->calls.sqlite3_prepare_v2(self->database, query, -1, statement, NULL) ==
               SQLITE_OK ||
           fail(self, error);
}

static bool list_topics(Bag *bag, LoomError *error)
{
    const Db3 *self = bag->state;
    sqlite3_stmt *row = NULL;
    bool listed = prepare(
        self, "SELECT id, name, type FROM topics WHERE serialization_format = 'cdr' ORDER BY id",
        &row, error);
    int status = SQLITE_DONE;
    while (listed && (status = self->calls.sqlite3_step(row)) == SQLITE_ROW)
        listed = ros_add_connection(
            bag->decoder, &bag->topics, (uint64_t)self->calls.sqlite3_column_int64(row, 0),
            column_bytes(self, row, 1), ros_kind(column_bytes(self, row, 2)), true, error);
    listed = listed && (status == SQLITE_DONE || fail(self, error));
    self->calls.sqlite3_finalize(row);
    return bag->indexed = listed;
}

/* The last row of a file that is cut short cannot be found, and so it is always read whole. */
static void count_messages(Bag *bag)
{
    const Db3 *self = bag->state;
    sqlite3_stmt *row = NULL;
    bool found = prepare(self, "SELECT max(rowid) FROM messages", &row, &(LoomError){0}) &&
                 self->calls.sqlite3_step(row) == SQLITE_ROW;
    int64_t last = found ? self->calls.sqlite3_column_int64(row, 0) : 0;
    bag->decoder->rows = MAX(0, MIN(last, INT64_MAX / 2));
    self->calls.sqlite3_finalize(row);
}

/* The data of other topics, such as point clouds, is never fetched. */
static bool select_messages(Bag *bag, LoomError *error)
{
    Db3 *self = bag->state;
    char query[ROS_MAX_CONNECTIONS * 24 + 128];
    char *next = stpcpy(
        query,
        "SELECT rowid, topic_id, data FROM messages WHERE rowid >= ? AND +topic_id IN (NULL");
    for (int i = 0; i < bag->topics.connection_count; i++) {
        uint64_t id = bag->topics.connections[i].id;
        if (ros_wanted_connection(&bag->topics, id))
            next += snprintf(next, 24, ",%lld", (long long)id);
    }
    stpcpy(next, ") ORDER BY rowid");
    return prepare(self, query, &self->messages, error);
}

static bool jump(Bag *bag, double fraction, LoomError *error)
{
    (void)error;
    Db3 *self = bag->state;
    Decoder *decoder = bag->decoder;
    decoder->row = (int64_t)(fraction * (double)decoder->rows);
    self->calls.sqlite3_reset(self->messages);
    self->calls.sqlite3_bind_int64(self->messages, 1, decoder->row ? decoder->row : INT64_MIN);
    return true;
}

static bool open_db3(Bag *bag, LoomError *error)
{
    static const char *const names[] = {SQLITE_SYMBOLS(LIBRARY_NAME) NULL};
    Db3 *self = bag->state;
    if (!library_load("libsqlite3.so.0", names, &self->calls, error) || !open_database(bag, error))
        return false;
    /* A view in place of a table could compute for ever. */
    self->calls.sqlite3_db_config(self->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    self->calls.sqlite3_limit(self->database, SQLITE_LIMIT_LENGTH, SOURCE_MAX_WINDOW);
    /* With this, SQLite reads what there is of a file that is cut short. Nothing is written. */
    if (self->cut)
        self->calls.sqlite3_exec(self->database, "PRAGMA writable_schema = ON", NULL, NULL, NULL);
    if (!list_topics(bag, error) || !select_messages(bag, error))
        return false;
    count_messages(bag);
    return jump(bag, 0, error);
}

static bool next_message(Bag *bag, LoomError *error)
{
    Db3 *self = bag->state;
    Decoder *decoder = bag->decoder;
    int status = self->calls.sqlite3_step(self->messages);
    if (status != SQLITE_ROW) {
        decoder->ended = true;
        decoder->facts.truncated |= self->cut;
        return status == SQLITE_DONE || (self->cut && status == SQLITE_CORRUPT) ||
               fail(self, error);
    }
    decoder->row = self->calls.sqlite3_column_int64(self->messages, 0);
    return bag_take_message(bag, (uint64_t)self->calls.sqlite3_column_int64(self->messages, 1),
                            column_bytes(self, self->messages, 2), error);
}

static void close_db3(Bag *bag)
{
    Db3 *self = bag->state;
    if (!self->database)
        return;
    self->calls.sqlite3_finalize(self->messages);
    self->calls.sqlite3_close(self->database);
}

const BagContainer db3_container = {
    .name = "db3",
    .magic = "SQLite format 3",
    .state_size = sizeof(Db3),
    .open = open_db3,
    .next = next_message,
    .jump = jump,
    .close = close_db3,
};
