#include "util/median.h"

#include <stdlib.h>

static int ascending(const void *a, const void *b)
{
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

void sort_numbers(uint32_t *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
}

uint32_t median(uint32_t *values, size_t count)
{
    if (!count)
        return 0;
    sort_numbers(values, count);
    return values[count / 2];
}
