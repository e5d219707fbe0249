/* Writes HDF5 as RVT and DSEC lay it out: /events/t, x, y and p, with the width and the height. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "data/message.h"
#include "formats/encoder.h"
#include "formats/hdf5_file.h"
#include "formats/hdf5_library.h"

enum {
    CHUNK_EVENTS = 262144,
    COLUMNS = 4,
    /* More than the library writes for itself along with a chunk of each column. */
    SPARE_BYTES = 64 << 10,
};

typedef struct {
    hid_t file, columns[COLUMNS];
    int descriptor;
    hsize_t written;
    size_t held;
    int64_t t[CHUNK_EVENTS];
    uint16_t x[CHUNK_EVENTS], y[CHUNK_EVENTS];
    uint8_t p[CHUNK_EVENTS];
} Hdf5Writer;

static hid_t column_type(int column)
{
    return column == 0             ? *h5.H5T_STD_I64LE_g
           : column == COLUMNS - 1 ? *h5.H5T_STD_U8LE_g
                                   : *h5.H5T_STD_U16LE_g;
}

/* With no rows it is a single number. A failure is negative. */
static hid_t create_dataset(hid_t file, const char *path, hid_t type, hsize_t chunk_rows)
{
    hsize_t rows = 0, most = H5S_UNLIMITED;
    hid_t space = h5.H5Screate_simple(chunk_rows != 0, &rows, &most);
    hid_t linking = h5.H5Pcreate(*h5.H5P_CLS_LINK_CREATE_ID_g),
          creation = h5.H5Pcreate(*h5.H5P_CLS_DATASET_CREATE_ID_g);
    h5.H5Pset_create_intermediate_group(linking, true);
    h5.H5Pset_obj_track_times(creation, false); /* so that the same events give the same bytes */
    if (chunk_rows)
        h5.H5Pset_chunk(creation, 1, &chunk_rows);
    hid_t dataset = h5.H5Dcreate2(file, path, type, space, linking, creation, H5P_DEFAULT);
    h5.H5Pclose(creation);
    h5.H5Pclose(linking);
    h5.H5Sclose(space);
    return dataset;
}

static bool write_integer(hid_t file, const char *path, int64_t value)
{
    hid_t dataset = create_dataset(file, path, column_type(0), 0);
    return h5.H5Dwrite(dataset, column_type(0), H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0 &&
           h5.H5Dclose(dataset) >= 0;
}

static bool state_unit(hid_t times)
{
    hid_t type = h5.H5Tcopy(*h5.H5T_C_S1_g), space = h5.H5Screate_simple(0, NULL, NULL);
    h5.H5Tset_size(type, sizeof "us");
    hid_t attribute = h5.H5Acreate2(times, "unit", type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool stated = h5.H5Awrite(attribute, type, "us") >= 0;
    h5.H5Aclose(attribute);
    h5.H5Sclose(space);
    h5.H5Tclose(type);
    return stated;
}

static bool cannot_write(LoomError *error)
{
    return hdf5_fail(error, "cannot write the HDF5 file");
}

static off_t used_bytes(const Hdf5Writer *self)
{
    hsize_t bytes = 0;
    if (self->file > 0)
        h5.H5Fget_filesize(self->file, &bytes);
    return (off_t)bytes;
}

/* The library cannot close a file that a full disk has broken, and then crashes at exit. */
static bool reserve(const Hdf5Writer *self, size_t bytes, LoomError *error)
{
    errno = posix_fallocate(self->descriptor, used_bytes(self), (off_t)bytes + SPARE_BYTES);
    return !errno || fail_errno(error, "cannot write the HDF5 file");
}

static bool begin(Encoder *encoder, LoomError *error)
{
    Hdf5Writer *self = encoder->state;
    const char *path = output_file_named_path(encoder->file, error);
    self->descriptor = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (self->descriptor < 0)
        return path && fail_errno(error, "cannot write the HDF5 file");
    if (!reserve(self, 0, error) || (self->file = hdf5_open(path, true, error)) < 0)
        return false;
    /* The library truncates the file, and ext4 then writes all that it has at the next close. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    hdf5_enter();
    bool begun = reserve(self, 0, error) &&
                 ((write_integer(self->file, "/events/width", encoder->options.sensor.width) &&
                   write_integer(self->file, "/events/height", encoder->options.sensor.height)) ||
                  cannot_write(error));
    hdf5_leave();
    return begun;
}

static bool write_columns(Hdf5Writer *self, hsize_t chunk_rows, LoomError *error)
{
    static const char *const paths[] = {"/events/t", "/events/x", "/events/y", "/events/p"};
    const void *columns[] = {self->t, self->x, self->y, self->p};
    hsize_t total = self->written + self->held;
    for (int i = 0; i < COLUMNS; i++) {
        if (!self->columns[i]) {
            self->columns[i] = create_dataset(self->file, paths[i], column_type(i), chunk_rows);
            if (i == 0 && !state_unit(self->columns[i]))
                return cannot_write(error);
        }
        size_t bytes = chunk_rows * h5.H5Tget_size(column_type(i));
        if (h5.H5Dset_extent(self->columns[i], &total) < 0 ||
            (self->held && h5.H5Dwrite_chunk(self->columns[i], H5P_DEFAULT, 0, &self->written,
                                             bytes, columns[i]) < 0))
            return cannot_write(error);
    }
    self->written = total;
    self->held = 0;
    return true;
}

/* The first chunk sets the size of all, so that a short recording makes a small file. */
static bool write_chunk(Hdf5Writer *self, LoomError *error)
{
    hsize_t chunk_rows = self->written ? CHUNK_EVENTS : MAX(self->held, 1);
    hdf5_enter();
    bool written =
        reserve(self, chunk_rows * EVENT_BYTES, error) && write_columns(self, chunk_rows, error);
    hdf5_leave();
    return written;
}

static bool write_hdf5(Encoder *encoder, const LoomEvents *events, LoomError *error)
{
    Hdf5Writer *self = encoder->state;
    for (size_t at = 0; at < events->count;) {
        size_t count = MIN(events->count - at, CHUNK_EVENTS - self->held);
        events_copy((LoomEvents){0, self->t, self->x, self->y, self->p}, self->held, events, at,
                    count);
        at += count;
        self->held += count;
        if (self->held == CHUNK_EVENTS && !write_chunk(self, error))
            return false;
    }
    return true;
}

/* Gives back the room that was reserved and not used. */
static bool close_file(Hdf5Writer *self, LoomError *error)
{
    hdf5_enter();
    bool closed = true;
    for (int i = 0; i < COLUMNS; i++)
        closed &= self->columns[i] <= 0 || h5.H5Dclose(self->columns[i]) >= 0;
    closed = closed && h5.H5Fflush(self->file, H5F_SCOPE_LOCAL) >= 0;
    off_t used = used_bytes(self);
    closed = (h5.H5Fclose(self->file) >= 0 && closed) || cannot_write(error);
    hdf5_leave();
    self->file = 0;
    struct stat status;
    return closed && ((fstat(self->descriptor, &status) == 0 &&
                       ftruncate(self->descriptor, MIN(used, status.st_size)) == 0) ||
                      fail_errno(error, "cannot write the HDF5 file"));
}

static bool end(Encoder *encoder, LoomError *error)
{
    Hdf5Writer *self = encoder->state;
    return write_chunk(self, error) && close_file(self, error);
}

static void close_writer(Encoder *encoder)
{
    Hdf5Writer *self = encoder->state;
    if (self->file > 0)
        close_file(self, &(LoomError){0});
    if (self->descriptor > 0)
        close(self->descriptor);
}

const EventFileFormat hdf5_writer = {
    .name = "HDF5",
    .extensions = {".h5", ".hdf5"},
    .state_size = sizeof(Hdf5Writer),
    .seeks = true,
    .begin = begin,
    .write = write_hdf5,
    .end = end,
    .close = close_writer,
};
