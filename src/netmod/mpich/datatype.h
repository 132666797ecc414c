/* An MPI datatype as a tryst_buffer. */
#ifndef TRYST_NETMOD_DATATYPE_H
#define TRYST_NETMOD_DATATYPE_H

#include "datatype/data.h"
#include "mpich.h"

extern const struct tryst_layout tryst_datatype_layout;

/* It holds no reference. */
struct tryst_data tryst_derived_type_data(const void *base, MPI_Aint count, MPI_Datatype handle);
/* The buffer holds a reference to the type. */
struct tryst_buffer tryst_derived_type_open(const void *base, MPI_Aint count, MPI_Datatype handle,
                                            size_t first, size_t size);
void tryst_derived_type_close(struct tryst_buffer *buffer);
/* Frees what was worked out about the types that are left. */
void tryst_datatypes_forget(void);

/* For tryst_hooks. */
MPI_Aint tryst_pack(const void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset, void *to,
                    MPI_Aint size);
MPI_Aint tryst_unpack(void *items, MPI_Aint count, MPI_Datatype type, MPI_Aint offset,
                      const void *from, MPI_Aint size);
void tryst_datatype_forget(MPIR_Datatype *type);

static inline size_t tryst_basic_size(MPI_Aint count, MPI_Datatype type)
{
    return (size_t) count * (size_t) MPIR_Datatype_get_basic_size(type);
}

static inline struct tryst_data tryst_datatype_data(const void *base, MPI_Aint count,
                                                    MPI_Datatype type)
{
    return !HANDLE_IS_BUILTIN(type) && count
               ? tryst_derived_type_data(base, count, type)
               : tryst_data_contiguous(base, tryst_basic_size(count, type));
}

/* The bytes from `first` on, or `size` of them if that is less. */
static inline struct tryst_buffer tryst_datatype_open(const void *base, MPI_Aint count,
                                                      MPI_Datatype type, size_t first, size_t size)
{
    if (!HANDLE_IS_BUILTIN(type) && count)
        return tryst_derived_type_open(base, count, type, first, size);
    return tryst_buffer_contiguous(MPIR_get_contig_ptr(base, first),
                                   tryst_min(size, tryst_basic_size(count, type) - first));
}

static inline void tryst_datatype_close(struct tryst_buffer *buffer)
{
    if (buffer->layout == &tryst_datatype_layout)
        tryst_derived_type_close(buffer);
}

/* For a buffer with a layout. Types that mix sizes of elements are not checked, as in MPICH. */
static inline bool tryst_datatype_ends_in_element(const struct tryst_buffer *buffer)
{
    const MPIR_Datatype *type = buffer->state;
    return buffer->size % (size_t) type->size && type->builtin_element_size > 0 &&
           buffer->size % (size_t) type->builtin_element_size;
}

static inline struct tryst_buffer tryst_request_data(const MPIR_Request *request, size_t first,
                                                     size_t size)
{
    return tryst_datatype_open(request->dev.user_buf, request->dev.user_count,
                               request->dev.datatype, first, size);
}

#endif
