#include "request.h"

struct tryst_spare_requests tryst_spare_requests;

MPIR_Request *tryst_request_allocate(MPIR_Request_kind_t kind)
{
    MPIR_Request *request = MPIR_Request_create_from_pool(kind, 0, 2);
    request->dev.partner_request = nullptr;
    return request;
}

void tryst_request_free(MPIR_Request *request)
{
    MPIR_Request_free(request);
}

void tryst_spare_requests_free(void)
{
    for (MPIR_Request *request; (request = tryst_spare_requests.first);) {
        tryst_spare_requests.first = tryst_next_spare(request);
        MPIR_Handle_obj_free(&MPIR_Request_mem[0], request);
    }
    tryst_spare_requests.count = 0;
}
