/* Decimal text to the nearest double. Each function takes the text up to `end` and reads nothing beyond it. */

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "common.h"

enum { MOST_EXACT_DIGITS = 19, MOST_EXACT_TENS = 22, MOST_FIVES = 27, LONGEST_NUMBER = 400 };

static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                              1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
static const uint64_t WHOLE_TENS[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

/* The end of the text reads as a line end. */
INLINE char peek(const char *at, const char *end) { return at < end ? *at : '\n'; }

/* The first `count` bytes of a word, from 0 to 8, each of which holds a digit's value. */
INLINE uint64_t value_of(uint64_t word, int count) {
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return word * (1 + (10000ull << 32)) >> 32;
}

/* Append a run of digits to `*value`, which may wrap. Eight at a time, since a branch on each is mispredicted. */
INLINE const char *read_digits(const char *at, const char *end, uint64_t *value) {
    int count;
    do {
        uint64_t word = eight_bytes(at, end) ^ EACH_BYTE('0');
        uint64_t others = ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
        count = others ? __builtin_ctzll(others) >> 3 : 8;
        *value = *value * WHOLE_TENS[count] + value_of(word, count);
        at += count;
    } while (count == 8);
    return at;
}

INLINE void store(double size, int is_negative, double *value) {
    uint64_t bits;
    memcpy(&bits, &size, 8);
    bits |= (uint64_t)is_negative << 63;
    memcpy(value, &bits, 8);
}

/* As read_number, for the usual short one; NULL for any other. One look finds its end, so the processor can start on
   the next number before this one's digits are added up. */
INLINE const char *read_short_number(const char *at, const char *end, char mark, double *value) {
#ifdef __SSE2__
    if (RARELY(end - at < 32)) return NULL;
    const __m128i shifted = _mm_add_epi8(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8(128 - '0'));
    const unsigned is_negative = *at == '-';
    const unsigned others = ~(unsigned)_mm_movemask_epi8(_mm_cmplt_epi8(shifted, _mm_set1_epi8(-118))) ^ is_negative;
    const unsigned point = __builtin_ctz(others), has_mark = at[point] == mark, whole = point - is_negative;
    const unsigned stop = __builtin_ctz(others & (others - has_mark)), fraction = stop - point - has_mark;
    if (RARELY(whole - 1 > 7 || fraction > 8 || stop > 15 || (at[stop] | 0x20) == 'e')) return NULL;
    uint64_t before, after;
    memcpy(&before, at + is_negative, 8);
    memcpy(&after, at + point + 1, 8);
    const int64_t digits =
        value_of(before ^ EACH_BYTE('0'), whole) * WHOLE_TENS[fraction] + value_of(after ^ EACH_BYTE('0'), fraction);
    store(digits / TENS[fraction], is_negative, value);
    return at + stop;
#else
    return (void)at, (void)end, (void)mark, (void)value, NULL;
#endif
}

/* digits / 10^tens, for digits above zero. The quotient by 5^tens has at least 63 bits, and its last one records
   whether anything was left over, so converting it is the only rounding. */
static double divided(uint64_t digits, int tens) {
    uint64_t fives = tens > 18 ? (uint64_t)TENS[tens - 18] >> (tens - 18) : 1;
    fives *= tens > 18 ? (uint64_t)TENS[18] >> 18 : (uint64_t)TENS[tens] >> tens;
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(fives);
    unsigned __int128 scaled = (unsigned __int128)digits << shift;
    uint64_t quotient = scaled / fives, scale_bits = (uint64_t)(1023 - shift - tens + 1) << 52;
    quotient |= (uint64_t)scaled != quotient * fives;
    double scale;
    memcpy(&scale, &scale_bits, 8);
    return (double)(int64_t)(quotient >> 1 | (quotient & 1)) * scale;
}

/* The digits from `first` to `last`, times 10^exponent. NaN if that is too long or outside the normal range. */
static double any_number(const char *first, const char *last, uint64_t digits, int64_t exponent) {
    while (first < last && (*first < '1' || *first > '9')) first++;
    if (first == last) return 0;
    int64_t length = 0;
    if (last - first <= MOST_EXACT_DIGITS && exponent <= 0 && exponent >= -MOST_FIVES) return divided(digits, -exponent);
    if (last - first > LONGEST_NUMBER) return NAN;
    char plain[LONGEST_NUMBER + 24]; /* With no decimal mark, the locale plays no part. */
    for (; first < last; first++)
        if (*first >= '0' && *first <= '9') plain[length++] = *first;
    snprintf(plain + length, 24, "e%lld", (long long)exponent);
    errno = 0;
    double value = strtod(plain, NULL);
    return errno ? NAN : value;
}

static __attribute__((noinline)) const char *read_long_number(const char *at, const char *end, char mark, double *value) {
    const char sign = peek(at, end), *first = at + ((sign == '-') | (sign == '+'));
    uint64_t digits = 0;
    at = read_digits(first, end, &digits);
    int64_t count = at - first, exponent = 0;
    if (peek(at, end) == mark) {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits);
        exponent = fraction - at;
        count -= exponent;
    }
    if (RARELY(count == 0)) return NULL;
    const char *last = at;
    if (RARELY((peek(at, end) | 0x20) == 'e')) {
        const char way = peek(at + 1, end), *power = at + 1 + (way == '-' || way == '+');
        uint64_t size = 0;
        at = read_digits(power, end, &size);
        if (at == power || at - power > 4) return NULL;
        exponent += way == '-' ? -(int64_t)size : (int64_t)size;
    }
    double size;
    if (count <= MOST_EXACT_DIGITS && digits <= 1ull << 53 && llabs(exponent) <= MOST_EXACT_TENS)
        /* Both operands are exact, so one operation rounds once (Clinger, 1990). */
        size = exponent > 0 ? (int64_t)digits * TENS[exponent] : (int64_t)digits / TENS[-exponent];
    else if (isnan(size = any_number(first, last, digits, exponent)))
        return NULL;
    store(size, sign == '-', value);
    return at;
}

/* Returns where the number ends, or NULL if no finite one begins at `at`. */
INLINE const char *read_number(const char *at, const char *end, char mark, double *value) {
    const char *next = read_short_number(at, end, mark, value);
    return RARELY(!next) ? read_long_number(at, end, mark, value) : next;
}
