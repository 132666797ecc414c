#include "tryst/counters.h"

struct tryst_counters tryst_counters;
