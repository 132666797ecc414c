#include "layout.h"

struct tryst_window_part tryst_window_lay_out(struct tryst_window_part *parts, size_t count)
{
    struct tryst_window_part whole = {.alignment = 1, .may_pad = true};
    for (size_t i = 0; i < count; i++) {
        whole.may_pad &= parts[i].may_pad;
        whole.alignment = tryst_max(whole.alignment, parts[i].alignment);
    }
    for (size_t i = 0; i < count; i++) {
        size_t size = parts[i].size;
        size_t offset =
            whole.may_pad && size ? tryst_round_up(whole.size, parts[i].alignment) : whole.size;
        if (offset < whole.size || ckd_add(&whole.size, offset, size))
            return (struct tryst_window_part){.size = SIZE_MAX};
        parts[i].offset = size || i == 0 ? offset : TRYST_NO_OFFSET;
    }
    return whole;
}
