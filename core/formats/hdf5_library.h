/*
 * The HDF5 library, loaded when it is first needed. Few builds of it are thread-safe, so every call
 * stands between hdf5_enter() and hdf5_leave(). Its settings are left as the host program has them.
 */
#ifndef FORMATS_HDF5_LIBRARY_H
#define FORMATS_HDF5_LIBRARY_H

#include <hdf5.h>

#include "base/library.h"

/* The header's constants would call the library by name. */
#undef H5CHECK
#define H5CHECK
#undef H5OPEN
#define H5OPEN

/* clang-format off */
#define HDF5_SYMBOLS(X) \
    X(H5open) X(H5free_memory) X(H5get_libversion) X(H5Iget_type) X(H5Zfilter_avail) \
    X(H5Eclear2) X(H5Eget_auto2) X(H5Eset_auto2) X(H5Ewalk2) \
    X(H5Aclose) X(H5Acreate2) X(H5Aget_space) X(H5Aget_type) X(H5Aopen_by_name) X(H5Aread) \
    X(H5Awrite) \
    X(H5Dclose) X(H5Dcreate2) X(H5Dget_chunk_storage_size) X(H5Dget_create_plist) \
    X(H5Dget_space) X(H5Dget_type) X(H5Dopen2) X(H5Dread) X(H5Dread_chunk) X(H5Dset_extent) \
    X(H5Dwrite) X(H5Dwrite_chunk) \
    X(H5Fclose) X(H5Fcreate) X(H5Fflush) X(H5Fget_filesize) X(H5Fopen) \
    X(H5Lget_info) X(H5Lvisit) X(H5Oclose) X(H5Oopen) \
    X(H5Pclose) X(H5Pcreate) X(H5Pget_chunk) X(H5Pget_external_count) X(H5Pget_filter2) \
    X(H5Pget_layout) X(H5Pget_nfilters) X(H5Pset_chunk) X(H5Pset_chunk_cache) \
    X(H5Pset_create_intermediate_group) X(H5Pset_file_locking) X(H5Pset_obj_track_times) \
    X(H5Sclose) X(H5Screate_simple) X(H5Sget_simple_extent_dims) \
    X(H5Sget_simple_extent_npoints) X(H5Sselect_hyperslab) \
    X(H5Tclose) X(H5Tcopy) X(H5Tdetect_class) X(H5Tget_class) X(H5Tget_member_name) \
    X(H5Tget_member_offset) X(H5Tget_member_type) X(H5Tget_native_type) X(H5Tget_nmembers) \
    X(H5Tget_order) X(H5Tget_precision) X(H5Tget_sign) X(H5Tget_size) X(H5Tis_variable_str) \
    X(H5Tset_size) \
    X(H5P_CLS_DATASET_ACCESS_ID_g) X(H5P_CLS_DATASET_CREATE_ID_g) X(H5P_CLS_FILE_ACCESS_ID_g) \
    X(H5P_CLS_LINK_CREATE_ID_g) X(H5T_C_S1_g) X(H5T_NATIVE_DOUBLE_g) X(H5T_STD_I64LE_g) \
    X(H5T_STD_U16LE_g) X(H5T_STD_U8LE_g)
/* clang-format on */

typedef struct {
    HDF5_SYMBOLS(LIBRARY_MEMBER)
} Hdf5Library;

/* Filled by the first hdf5_load() that succeeds, and not changed after. */
extern Hdf5Library h5;

bool hdf5_load(LoomError *error);

/* Takes the one lock, and keeps the library from printing its errors. The calls may be nested. */
void hdf5_enter(void);
void hdf5_leave(void);

/* Sets "WHAT: the library's reason" and returns false. */
bool hdf5_fail(LoomError *error, const char *what);

#endif
