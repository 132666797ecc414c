/* What Linux says of RDMA devices. */
#ifndef TRYST_DEVICES_H
#define TRYST_DEVICES_H

#include <stddef.h>

/* For a port as UCX names it, such as mlx5_0:1. */
bool tryst_port_is_ethernet(const char *port);
/* Names one that has a live link, if there is any. */
bool tryst_find_active_device(char *name, size_t room);

#endif
