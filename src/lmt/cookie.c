#include "cookie.h"

bool tryst_cookie_parse(struct tryst_cookie *cookie, const void *bytes, size_t size)
{
    if (size < sizeof cookie->trailer)
        return false;
    cookie->body = bytes;
    cookie->body_size = size - sizeof cookie->trailer;
    memcpy(&cookie->trailer, cookie->body + cookie->body_size, sizeof cookie->trailer);
    return cookie->trailer.kind <= TRYST_COOKIE_DATA && cookie->trailer.protocol <= TRYST_COPY &&
           cookie->trailer.shape <= TRYST_OPAQUE;
}

bool tryst_cookie_take_region(struct tryst_cookie *cookie, struct tryst_wire_region *region,
                              const void **key)
{
    if (cookie->body_size < sizeof *region)
        return false;
    memcpy(region, cookie->body, sizeof *region);
    if (region->key_size > cookie->body_size - sizeof *region || region->size == 0 ||
        region->size > UINT64_MAX - region->offset)
        return false;
    *key = cookie->body + sizeof *region;
    cookie->body += sizeof *region + region->key_size;
    cookie->body_size -= sizeof *region + region->key_size;
    return true;
}

bool tryst_cookie_has_room(const struct tryst_cookie_writer *writer, size_t key_size)
{
    return writer->size + sizeof(struct tryst_wire_region) + key_size +
               sizeof(struct tryst_wire_trailer) <=
           sizeof writer->bytes;
}

static void append(struct tryst_cookie_writer *writer, const void *bytes, size_t size)
{
    if (size)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

void tryst_cookie_add_region(struct tryst_cookie_writer *writer, size_t offset, size_t size,
                             const struct tryst_region *region)
{
    struct tryst_wire_region place = {offset, size, region->address, region->key_size};
    append(writer, &place, sizeof place);
    append(writer, region->key, region->key_size);
}

void tryst_cookie_end(struct tryst_cookie_writer *writer, struct tryst_wire_trailer trailer)
{
    append(writer, &trailer, sizeof trailer);
}
