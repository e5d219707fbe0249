/*
 * What evloom makes of an HDF5 file's datasets. The file's own structure is the library's to parse,
 * so the library builds a sound one, of the datasets that the input describes. Each is six bytes
 * (name, type, rows, columns, filter, rows of a chunk) and then its data or its chunks as stored,
 * each after a length of 16 bits. A length's top bit says that the filter was skipped.
 */
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/hdf5_file.h"
#include "fuzz_folder.h"
#include "fuzz_recording.h"

static const char *const names[] = {"e/t",
                                    "e/x",
                                    "e/y",
                                    "e/p",
                                    "e/events",
                                    "e/width",
                                    "e/height",
                                    "e/image_raw",
                                    "e/image_raw_ts",
                                    "t_offset",
                                    "EXT_TRIGGER/events",
                                    "right/events"};

static hid_t make_type(uint64_t choice)
{
    const hid_t types[] = {H5T_STD_U8LE,  H5T_STD_I8LE,  H5T_STD_U16LE,  H5T_STD_I16BE,
                           H5T_STD_U32LE, H5T_STD_I64LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE,
                           H5T_STD_U64BE, H5T_C_S1};
    hid_t number = types[choice % 16 % COUNT_OF(types)];
    if (choice < 128)
        return H5Tcopy(number);
    hid_t record = H5Tcreate(H5T_COMPOUND, 16);
    H5Tinsert(record, "x", 0, H5T_STD_U16LE);
    H5Tinsert(record, "y", 2, H5T_STD_U16LE);
    H5Tinsert(record, "p", 4, H5T_STD_I16LE);
    H5Tinsert(record, "t", 8, number);
    return record;
}

static void write_chunks(hid_t dataset, hsize_t rows, hsize_t chunk_rows, size_t plain_bytes,
                         bool filtered, Bytes *input)
{
    for (hsize_t first[HDF5_MAX_RANK] = {0}; *first < rows && input->at; *first += chunk_rows) {
        uint64_t length = bytes_take_number(input, sizeof(uint16_t));
        Bytes chunk = bytes_take(input, MIN(length % 0x8000, input->count));
        bool plain = !filtered || length >> 15;
        /* The library trusts a plain chunk to be whole. */
        if (chunk.count && (!plain || chunk.count == plain_bytes))
            H5Dwrite_chunk(dataset, H5P_DEFAULT, filtered && plain, first, chunk.count, chunk.at);
    }
}

static void add_dataset(hid_t file, const uint8_t *recipe, Bytes *input)
{
    static const H5Z_filter_t filters[] = {0,     32000, 32001, HDF5_FILTER_ECF,
                                           32004, 32008, 32015, 32026};
    H5Z_filter_t filter = filters[recipe[4] % COUNT_OF(filters)];
    hsize_t shape[] = {recipe[2], recipe[3] % 8, recipe[3] / 8 % 4, recipe[3] / 32};
    int rank = 0;
    size_t items = 1;
    for (; rank < HDF5_MAX_RANK && shape[rank]; rank++)
        items *= rank ? shape[rank] : 1;
    hsize_t chunk[] = {rank ? MIN(recipe[5], shape[0]) : 0, shape[1], shape[2], shape[3]};
    hid_t type = make_type(recipe[1]), space = H5Screate_simple(rank, shape, NULL);
    hid_t linking = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    size_t bytes = items * H5Tget_size(type) * (*chunk ? *chunk : MAX(*shape, 1));
    H5Pset_create_intermediate_group(linking, true);
    if (*chunk)
        H5Pset_chunk(creation, rank, chunk);
    unsigned settings[] = {0, 0, (unsigned)H5Tget_size(type), 0, recipe[4] >> 6};
    if (*chunk && filter)
        H5Pset_filter(creation, filter, H5Z_FLAG_OPTIONAL, COUNT_OF(settings), settings);
    hid_t dataset = H5Dcreate2(file, names[recipe[0] % COUNT_OF(names)], type, space, linking,
                               creation, H5P_DEFAULT);
    if (*chunk)
        write_chunks(dataset, *shape, *chunk, bytes, filter, input);
    else if (input->count >= bytes)
        H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes_take(input, bytes).at);
    H5Dclose(dataset);
    H5Pclose(creation);
    H5Pclose(linking);
    H5Sclose(space);
    H5Tclose(type);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    Path path = path_of("made.h5");
    hid_t file = hdf5_open(path.text, true, &(LoomError){0});
    Bytes input = {data, bytes};
    for (size_t i = 0; i < COUNT_OF(names) && input.at && input.count >= 6; i++)
        add_dataset(file, bytes_take(&input, 6).at, &input);
    if (H5Fclose(file) < 0)
        abort();
    fuzz_path(path.text, (RecordingOptions){.frames = true});
    unlink(path.text);
    return 0;
}
