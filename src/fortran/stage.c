/* Copies of sections without their gaps. Those of a request live until it completes or, if it is
 * persistent, until it is freed; MPICH tells us of each, whichever language then handles it. */
#include <pthread.h>
#include <search.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "shape.h"

struct tryst_copy {
    struct tryst_copy *next;
    struct shape shape;
    char *section;
    char *before; /* if MPI may write to the data: as it was, to tell what MPI wrote */
    alignas(max_align_t) char data[];
};

struct pending {
    MPI_Request request;
    bool persistent;
    struct tryst_copy *copies;
};

/* In libmpi. The event is 's' before a start, 'c' at completion and 'f' in MPI_Request_free. */
extern void (*MPII_Request_watcher)(MPI_Request request, char event);

static void *all_pending;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void copy_in(struct tryst_copy *copy)
{
    const struct shape *shape = &copy->shape;
    for (MPI_Count offset = 0; offset < shape->size;) {
        const char *run = copy->section + tryst_shape_locate(shape, offset);
        for (MPI_Count i = 0; i < shape->length[0]; i++, offset += shape->run)
            memcpy(copy->data + offset, run + i * shape->stride[0], shape->run);
    }
    if (copy->before)
        memcpy(copy->before, copy->data, shape->size);
}

/* The rest of the section may be in other use meanwhile, so only bytes that changed go back. */
static void copy_out(struct tryst_copy *copy)
{
    const struct shape *shape = &copy->shape;
    for (MPI_Count offset = 0; copy->before && offset < shape->size;) {
        char *run = copy->section + tryst_shape_locate(shape, offset);
        for (MPI_Count i = 0; i < shape->length[0]; i++)
            for (MPI_Count byte = 0; byte < shape->run; byte++, offset++)
                if (copy->data[offset] != copy->before[offset])
                    run[i * shape->stride[0] + byte] = copy->before[offset] = copy->data[offset];
    }
}

static void discard(struct tryst_copy *copy)
{
    free(copy);
}

static void for_each(struct tryst_copy *copies, void (*act)(struct tryst_copy *))
{
    for (struct tryst_copy *next; copies; copies = next) {
        next = copies->next;
        act(copies);
    }
}

static int by_request(const void *left, const void *right)
{
    const struct pending *a = left, *b = right;
    return (a->request > b->request) - (a->request < b->request);
}

static void watch(MPI_Request request, char event)
{
    pthread_mutex_lock(&lock);
    struct pending **found = tfind(&(struct pending){.request = request}, &all_pending, by_request);
    if (found) {
        struct pending *pending = *found;
        if (event != 'f')
            for_each(pending->copies, event == 's' ? copy_in : copy_out);
        if (event == 'f' || !pending->persistent) {
            /* An operation whose request is freed early may use its copies at any later time. */
            if (event == 'c' || pending->persistent)
                for_each(pending->copies, discard);
            tdelete(pending, &all_pending, by_request);
            free(pending);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void keep(struct tryst_copy *copies, MPI_Request request, bool persistent)
{
    struct pending *pending = malloc(sizeof *pending);
    if (pending)
        *pending = (struct pending){request, persistent, copies};
    pthread_mutex_lock(&lock);
    MPII_Request_watcher = watch;
    bool kept = pending && tsearch(pending, &all_pending, by_request);
    pthread_mutex_unlock(&lock);
    if (!kept) /* the operation has begun, and cannot be taken back */
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
}

void tryst_section_stage(struct tryst_sections *call, const CFI_cdesc_t *section, void **address,
                         bool written)
{
    struct shape shape = tryst_shape_of(section);
    if (shape.dimensions == 0)
        return;
    struct tryst_copy *copy = malloc(sizeof *copy + (written ? 2 : 1) * shape.size);
    if (!copy) {
        tryst_section_refuse(call, MPI_ERR_NO_MEM, "No memory for a copy of the array section");
        return;
    }
    *copy = (struct tryst_copy){call->copies, shape, section->base_addr,
                                written ? copy->data + shape.size : nullptr};
    copy_in(copy);
    call->copies = copy;
    *address = copy->data;
}

void tryst_sections_close(struct tryst_sections *call, const MPI_Request *request, bool persistent)
{
    for (int i = 0; i < call->type_count; i++)
        PMPI_Type_free(&call->types[i]);
    if (!call->copies)
        return;
    /* Operations that are complete from the start may share one handle. */
    int complete = !request;
    if (request && !persistent)
        PMPI_Request_get_status(*request, &complete, MPI_STATUS_IGNORE);
    if (complete) {
        for_each(call->copies, copy_out);
        for_each(call->copies, discard);
    } else {
        keep(call->copies, *request, persistent);
    }
}
