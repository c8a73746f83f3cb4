/* What all of the C shares. A function that takes text up to `end` reads nothing beyond it. */

#pragma once

#include <float.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || FLT_EVAL_METHOD != 0 || defined(__FAST_MATH__)
#error "Rounding needs plain IEEE doubles, and text is read as little-endian words."
#endif

#define INLINE static inline __attribute__((always_inline))
/* A second copy of the function, with wider vectors, is chosen at load time if the processor has them. Both copies do the
   same operations in the same order, and so give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute)
#if __has_attribute(target_clones)
#define WIDE_IF_POSSIBLE __attribute__((target_clones("avx2", "default")))
#endif
#endif
#ifndef WIDE_IF_POSSIBLE
#define WIDE_IF_POSSIBLE
#endif
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define EACH_BYTE(value) (0x0101010101010101u * (value))

_Static_assert(sizeof(void *) == 8, "Python lays out each field of a struct in eight bytes.");

enum { UNUSUAL = -1, CELLS_AHEAD = 24 };

/* A cell's place in a text. */
typedef struct {
    int32_t start, length;
} Span;

/* The end of the text reads as line ends. */
INLINE uint64_t eight_bytes(const char *at, const char *end) {
    uint64_t word = EACH_BYTE('\n');
    if (RARELY(end - at < 8))
        for (int64_t left = end - at; left > 0; left--) word = word << 8 | (uint8_t)at[left - 1];
    else memcpy(&word, at, 8);
    return word;
}
