/* A typemap as bytes, for another process: a tryst_wire_level and its arrays for each level. */
#ifndef TRYST_ENCODING_H
#define TRYST_ENCODING_H

#include "typemap.h"

size_t tryst_typemap_encoded_size(const struct tryst_typemap *map);
void tryst_typemap_encode(const struct tryst_typemap *map, char *bytes);
/* NULL unless the bytes are whole levels that end in blocks. Their numbers are trusted. */
struct tryst_typemap *tryst_typemap_decode(const char *bytes, size_t size);

#endif
