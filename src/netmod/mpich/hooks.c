#include "hooks.h"

struct tryst_hooks tryst_hooks;
volatile bool tryst_asleep;
volatile bool tryst_progress_hooks_due;
int tryst_program_callbacks;
struct tryst_lock tryst_global_lock;
