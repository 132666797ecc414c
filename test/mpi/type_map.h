/* Random nested datatypes, each with its type map as a plain list. */
#ifndef TRYST_TEST_TYPE_MAP_H
#define TRYST_TEST_TYPE_MAP_H

#include "harness.h"

struct entry {
    MPI_Aint place;
    int size;
};

struct type_map {
    MPI_Datatype type;
    MPI_Aint extent;
    int length;
    struct entry *entries;
    char recipe[200];
};

/* The type is committed, and the map lists `count` items of it. */
struct type_map type_map_draw(uint64_t seed, int count);
void type_map_free(struct type_map *map);

#endif
