#ifndef FABRIC_CHECK_UTIL_MEDIAN_H
#define FABRIC_CHECK_UTIL_MEDIAN_H

#include <stddef.h>
#include <stdint.h>

void sort_numbers(uint32_t *values, size_t count);

/* Sorts VALUES and gives the middle one, the higher of two; 0 if there is none. */
uint32_t median(uint32_t *values, size_t count);

#endif
