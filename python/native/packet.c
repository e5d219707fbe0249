#include "packet.h"

#include "base/numbers.h"
#include "data/message.h"
#include "formats/kernels/decoding.h"

/* NumPy's PyArrayInterface, which its array interface protocol fixes. */
typedef struct {
    int two, rank;
    char kind;
    int item_bytes, flags;
    Py_ssize_t *shape, *strides;
    void *data;
    PyObject *description;
} ArrayInterface;

enum {
    ARRAY_CONTIGUOUS = 0x1,
    ARRAY_ALIGNED = 0x100,
    ARRAY_NOT_SWAPPED = 0x200,
    ARRAY_WRITEABLE = 0x400,
};

static PyObject *packet_type;

bool message_allocate_alone(size_t bytes, LoomMessage *message, LoomError *error)
{
    BufferPool *pool = buffer_pool_new(error);
    bool made = pool && message_allocate(pool, bytes, message, error);
    buffer_pool_close(pool);
    return made;
}

static bool make_private(LoomMessage *message)
{
    LoomError error;
    LoomMessage copy = {.header = message->header};
    if (!message_allocate_alone(message->bytes, &copy, &error))
        return raise_error(&error);
    memcpy(copy.data, message->data, message->bytes);
    loom_message_drop(message);
    *message = copy;
    return true;
}

PyObject *packet_new(LoomMessage *message, const LoomStream *stream)
{
    /* Memory that processes share goes with the run, and Python may hold a packet for longer. */
    bool lasts = !message->data || !message_place(message) || make_private(message);
    Packet *self = lasts ? object_new(packet_type) : NULL;
    if (!self) {
        loom_message_drop(message);
        return NULL;
    }
    self->message = *message;
    self->kind = stream->kind;
    self->grid = (LoomSensor){stream->width, stream->height};
    self->channels = stream->channels;
    self->bins = stream->bins;
    *message = (LoomMessage){0};
    return &self->base;
}

PyObject *packet_of_input(const LoomMessage *input, const LoomStream *stream)
{
    bool sole = input->data && !message_is_shared(input);
    LoomMessage kept = loom_message_keep(input);
    PyObject *packet = packet_new(&kept, stream);
    if (packet)
        ((Packet *)packet)->sole = sole;
    return packet;
}

PyObject *packet_of_bytes(const void *bytes, size_t count)
{
    LoomError error;
    LoomMessage message = {0};
    if (!message_allocate_alone(count, &message, &error))
        return raise_error(&error);
    memcpy(message.data, bytes, count);
    return packet_new(&message, &(LoomStream){0});
}

Packet *as_packet(PyObject *object)
{
    if (Py_IS_TYPE(object, (PyTypeObject *)packet_type))
        return (Packet *)object;
    PyErr_SetString(PyExc_TypeError, "expected a packet");
    return NULL;
}

LoomMessage packet_share(Packet *packet)
{
    packet->sole = false;
    return loom_message_keep(&packet->message);
}

LoomSensor message_measure(LoomMessage *message)
{
    LoomEvents events = loom_events(message);
    if (!events.count)
        return (LoomSensor){1, 1};
    Bounds bounds = PICK_KERNELS(decoding)->bounds(&events);
    bool possible = bounds.t_min > -EVENT_MAX_TIME && bounds.t_max < EVENT_MAX_TIME;
    message->header.t_start = events.t[0];
    message->header.t_end = possible ? bounds.t_max + 1 : INT64_MIN;
    return (LoomSensor){bounds.x_max + 1, bounds.y_max + 1};
}

/* ---- What Python sees ---- */

typedef struct {
    ArrayInterface interface;
    Py_ssize_t length;
} ByteArray;

static void free_interface(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, NULL));
}

/* The array may be written to, so data that a node still reads is copied first. */
static PyObject *get_array(PyObject *object, void *unused)
{
    (void)unused;
    static char nothing;
    Packet *self = (Packet *)object;
    LoomMessage *message = &self->message;
    if (message->data && !self->sole && message_is_shared(message) && !make_private(message))
        return NULL;
    self->sole = true;
    ByteArray *array = malloc(sizeof *array);
    if (!array)
        return PyErr_NoMemory();
    array->length = (Py_ssize_t)message->bytes;
    array->interface = (ArrayInterface){
        .two = 2,
        .rank = 1,
        .kind = 'u',
        .item_bytes = 1,
        .flags = ARRAY_CONTIGUOUS | ARRAY_ALIGNED | ARRAY_NOT_SWAPPED | ARRAY_WRITEABLE,
        .shape = &array->length,
        .data = message->data ? message->data : &nothing,
    };
    PyObject *capsule = PyCapsule_New(array, NULL, free_interface);
    if (!capsule)
        free(array);
    return capsule;
}

static PyObject *get_layout(PyObject *object, void *unused)
{
    (void)unused;
    Packet *self = (Packet *)object;
    long long count = self->message.data ? self->message.header.count : -1;
    if (!self->layout)
        self->layout = Py_BuildValue("(iLiiii)", self->kind, count, self->grid.width,
                                     self->grid.height, self->channels, self->bins);
    return Py_XNewRef(self->layout);
}

static PyObject *get_header(PyObject *object, void *unused)
{
    (void)unused;
    const LoomHeader *header = &((Packet *)object)->message.header;
    return Py_BuildValue("(LLLLLI)", (long long)header->t_start, (long long)header->t_end,
                         (long long)header->window, (long long)header->windows,
                         (long long)header->sample, header->flags);
}

static PyObject *span(PyObject *object, PyObject *arguments)
{
    LoomHeader *header = &((Packet *)object)->message.header;
    long long t_start = 0, t_end = 0;
    if (!PyArg_ParseTuple(arguments, "LL", &t_start, &t_end))
        return NULL;
    if (!header->count || (t_start <= header->t_start && header->t_end <= t_end)) {
        header->t_start = t_start;
        header->t_end = t_end;
    }
    return Py_NewRef(Py_None);
}

static PyObject *fit(PyObject *object, PyObject *arguments)
{
    Packet *self = (Packet *)object;
    LoomSensor grid;
    if (!PyArg_ParseTuple(arguments, "ii", &grid.width, &grid.height))
        return NULL;
    if (grid.width < self->grid.width || grid.height < self->grid.height) {
        LoomMessage view = self->message;
        LoomSensor extent = message_measure(&view);
        if (!grid.width)
            grid = extent;
        if (extent.width > grid.width || extent.height > grid.height)
            return Py_NewRef(Py_None);
    }
    LoomMessage same = packet_share(self);
    return packet_new(&same,
                      &(LoomStream){LOOM_EVENTS, .width = grid.width, .height = grid.height});
}

static PyObject *peek(PyObject *object, PyObject *unused)
{
    (void)unused;
    LoomMessage same = packet_share((Packet *)object);
    Packet *other = (Packet *)packet_new(&same, &(LoomStream){0});
    if (other)
        other->sole = true;
    return (PyObject *)other;
}

static void free_packet(PyObject *object)
{
    loom_message_drop(&((Packet *)object)->message);
    Py_XDECREF(((Packet *)object)->layout);
    object_free(object);
}

/* ---- Packets from arrays ---- */

/* The caller's reference to the array keeps what `column` points to. */
static bool describe_column(PyObject *array, Column *column, Py_ssize_t *count)
{
    PyObject *capsule = PyObject_GetAttrString(array, "__array_struct__");
    const ArrayInterface *about = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    bool fits = about && about->rank == 1 && (*count < 0 || about->shape[0] == *count) &&
                strchr("biuf", about->kind) && about->item_bytes <= 8 &&
                (about->kind != 'f' || about->item_bytes >= 4);
    if (fits) {
        *count = about->shape[0];
        *column = (Column){.first = about->data,
                           .stride = (size_t)about->strides[0],
                           .type = {.kind = (char)(about->kind == 'b' ? 'u' : about->kind),
                                    .bytes = (uint8_t)about->item_bytes,
                                    .big_endian = !(about->flags & ARRAY_NOT_SWAPPED)}};
        fits = about->strides[0] >= 0;
    }
    Py_XDECREF(capsule);
    return fits;
}

static bool is_field(const Column *columns, ColumnRole role, size_t offset, int bytes)
{
    Column column = columns[role];
    return column.first == columns->first + offset && column.stride == columns->stride &&
           column.type.bytes == bytes && column.type.kind != 'f' && !column.type.big_endian;
}

/* Whether they are the records that evloom, Metavision and expelliarmus save. */
static bool are_plain_records(const Column *columns)
{
    return (columns->stride == EVENT_BYTES || columns->stride == 16) &&
           is_field(columns, COLUMN_T, 0, 8) && is_field(columns, COLUMN_X, 8, 2) &&
           is_field(columns, COLUMN_Y, 10, 2) && is_field(columns, COLUMN_P, 12, 1);
}

static bool fill_events(const Column *columns, LoomMessage *message, LoomSensor *extent)
{
    const DecodingKernels *kernels = PICK_KERNELS(decoding);
    LoomEvents events = loom_events(message);
    size_t count = events.count;
    events.count = 0;
    /* That kernel reads whole vectors, so it stops short of the array's end. */
    size_t plain = are_plain_records(columns) && count > 8 ? count - 8 : 0;
    if (plain && kernels->plain_records(columns->first, columns->stride == 16, plain, &events) > 1)
        events.count = 0;
    Column rest[COLUMN_ROLES];
    for (int role = 0; role < COLUMN_ROLES; role++) {
        rest[role] = columns[role];
        rest[role].first += events.count * rest[role].stride;
    }
    bool rounded = false;
    if (!kernels->columns(rest, (TimeTick){.factor = 1}, true, count - events.count, &events,
                          &rounded))
        return false;
    *extent = message_measure(message);
    return !rounded && message->header.t_end != INT64_MIN;
}

static PyObject *pack_events(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *arrays[COLUMN_ROLES];
    LoomSensor grid, extent = {0};
    if (!PyArg_ParseTuple(arguments, "OOOOii", arrays, arrays + 1, arrays + 2, arrays + 3,
                          &grid.width, &grid.height))
        return NULL;
    Column columns[COLUMN_ROLES];
    Py_ssize_t count = -1;
    for (int role = 0; role < COLUMN_ROLES; role++)
        if (!describe_column(arrays[role], &columns[role], &count))
            return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    LoomError error;
    LoomMessage message = {.header = {.count = count, .windows = 1}};
    if (!message_allocate_alone(events_bytes((size_t)count), &message, &error))
        return raise_error(&error);
    PyThreadState *thread = PyEval_SaveThread();
    bool valid = fill_events(columns, &message, &extent);
    PyEval_RestoreThread(thread);
    if (!grid.width)
        grid = (LoomSensor){MIN(extent.width, LOOM_MAX_SIDE), MIN(extent.height, LOOM_MAX_SIDE)};
    if (valid && extent.width <= grid.width && extent.height <= grid.height)
        return packet_new(&message,
                          &(LoomStream){LOOM_EVENTS, .width = grid.width, .height = grid.height});
    loom_message_drop(&message);
    return Py_NewRef(Py_None);
}

static PyObject *new_packet(PyObject *module, PyObject *arguments)
{
    (void)module;
    int kind = 0;
    long long count = 0;
    LoomStream stream = {0};
    if (!PyArg_ParseTuple(arguments, "iLiiii", &kind, &count, &stream.width, &stream.height,
                          &stream.channels, &stream.bins))
        return NULL;
    stream.kind = (LoomKind)kind;
    LoomError error;
    LoomMessage message = {.header = {.count = count, .windows = 1}};
    if (!message_allocate_alone(message_bytes(&stream, count), &message, &error))
        return raise_error(&error);
    return packet_new(&message, &stream);
}

bool packet_register(PyObject *module)
{
    static PyGetSetDef attributes[] = {{.name = "__array_struct__", .get = get_array},
                                       {.name = "layout", .get = get_layout},
                                       {.name = "header", .get = get_header},
                                       {0}};
    static PyMethodDef methods[] = {{"span", span, METH_VARARGS, NULL},
                                    {"fit", fit, METH_VARARGS, NULL},
                                    {"peek", peek, METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {
        {Py_tp_getset, attributes}, {Py_tp_methods, methods}, {Py_tp_dealloc, free_packet}, {0}};
    static PyType_Spec spec = {"evloom._native.Packet", sizeof(Packet),
                               .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION, .slots = slots};
    static PyMethodDef functions[] = {{"pack_events", pack_events, METH_VARARGS, NULL},
                                      {"new_packet", new_packet, METH_VARARGS, NULL},
                                      {0}};
    return (packet_type = add_type(module, &spec)) && PyModule_AddFunctions(module, functions) == 0;
}
