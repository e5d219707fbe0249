/* Writes HDF5 as RVT and DSEC lay it out: /events/t, x, y and p, with the width and the height. */
#include <fcntl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "data/message.h"
#include "formats/encoder.h"
#include "formats/hdf5_file.h"

enum {
    CHUNK_EVENTS = 262144,
    COLUMNS = 4,
};

typedef struct {
    hid_t file, columns[COLUMNS];
    hsize_t written;
    size_t held;
    int64_t t[CHUNK_EVENTS];
    uint16_t x[CHUNK_EVENTS], y[CHUNK_EVENTS];
    uint8_t p[CHUNK_EVENTS];
} Hdf5Writer;

static hid_t column_type(int column)
{
    return column == 0 ? H5T_STD_I64LE : column == COLUMNS - 1 ? H5T_STD_U8LE : H5T_STD_U16LE;
}

/* With no rows it is a single number. A failure is negative. */
static hid_t create_dataset(hid_t file, const char *path, hid_t type, hsize_t chunk_rows)
{
    hsize_t rows = 0, most = H5S_UNLIMITED;
    hid_t space = H5Screate_simple(chunk_rows != 0, &rows, &most);
    hid_t linking = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(linking, true);
    H5Pset_obj_track_times(creation, false); /* so that the same events give the same bytes */
    if (chunk_rows)
        H5Pset_chunk(creation, 1, &chunk_rows);
    hid_t dataset = H5Dcreate2(file, path, type, space, linking, creation, H5P_DEFAULT);
    H5Pclose(creation);
    H5Pclose(linking);
    H5Sclose(space);
    return dataset;
}

static bool write_integer(hid_t file, const char *path, int64_t value)
{
    hid_t dataset = create_dataset(file, path, H5T_STD_I64LE, 0);
    return H5Dwrite(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0 &&
           H5Dclose(dataset) >= 0;
}

static bool cannot_write(LoomError *error)
{
    return hdf5_fail(error, "cannot write the HDF5 file");
}

static bool begin(Encoder *encoder, LoomError *error)
{
    Hdf5Writer *self = encoder->state;
    const char *path = output_file_named_path(encoder->file, error);
    if (!path)
        return false;
    self->file = hdf5_open(path, true, error);
    /* The library truncates the file, and ext4 then writes all that it has at the next close. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    return self->file >= 0 &&
           ((write_integer(self->file, "/events/width", encoder->options.sensor.width) &&
             write_integer(self->file, "/events/height", encoder->options.sensor.height)) ||
            cannot_write(error));
}

/* The first chunk sets the size of all, so that a short recording makes a small file. */
static bool write_chunk(Hdf5Writer *self, LoomError *error)
{
    static const char *const paths[] = {"/events/t", "/events/x", "/events/y", "/events/p"};
    const void *columns[] = {self->t, self->x, self->y, self->p};
    hdf5_quieten();
    hsize_t total = self->written + self->held;
    hsize_t chunk_rows = self->written ? CHUNK_EVENTS : MAX(self->held, 1);
    for (int i = 0; i < COLUMNS; i++) {
        if (!self->columns[i])
            self->columns[i] = create_dataset(self->file, paths[i], column_type(i), chunk_rows);
        size_t bytes = chunk_rows * H5Tget_size(column_type(i));
        if (H5Dset_extent(self->columns[i], &total) < 0 ||
            (self->held && H5Dwrite_chunk(self->columns[i], H5P_DEFAULT, 0, &self->written, bytes,
                                          columns[i]) < 0))
            return cannot_write(error);
    }
    self->written = total;
    self->held = 0;
    return true;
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

/* Returns whether all reached the file. */
static bool close_file(Hdf5Writer *self)
{
    bool closed = true;
    for (int i = 0; i < COLUMNS; i++)
        closed &= self->columns[i] <= 0 || H5Dclose(self->columns[i]) >= 0;
    closed &= H5Fclose(self->file) >= 0;
    self->file = 0;
    return closed;
}

static bool end(Encoder *encoder, LoomError *error)
{
    Hdf5Writer *self = encoder->state;
    return write_chunk(self, error) && (close_file(self) || cannot_write(error));
}

static void close_writer(Encoder *encoder)
{
    Hdf5Writer *self = encoder->state;
    if (self->file <= 0)
        return;
    hdf5_quieten();
    close_file(self);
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
