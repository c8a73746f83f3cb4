/* Numbering, finding and hashing the cells of a text. The caller has checked that each cell lies within it. */

#include "common.h"

enum { MOST_PROBES = 200, NO_CODE = -1 };

/* Distinct cells, laid out as an Arrow string array in `offsets` and `letters`, and a hash table of them. */
typedef struct {
    int32_t *table; /* 2^bits slots, at least two for each cell. Each holds a code plus one, or zero. */
    int64_t bits;
    uint64_t *heads; /* Each cell's first eight bytes, which settle most comparisons. */
    int32_t *offsets;
    char *letters;
} Dictionary;

/* Up to eight bytes of a cell, with zeros after its end. */
INLINE uint64_t part_of(const char *at, int64_t left, const char *end) {
    return eight_bytes(at, end) & (left < 8 ? (1ull << 8 * left) - 1 : ~0ull);
}

/* The slot that holds a cell, or the empty one that would. NULL after so many probes that the text must have been made
   to collide, so that the time is never quadratic. */
INLINE int32_t *slot_of(const Dictionary known, const char *cell, int64_t length, uint64_t head, const char *end) {
    const uint64_t odd = 0x9e3779b97f4a7c15u, mask = (1ull << known.bits) - 1;
    uint64_t hash = (head + length) * odd;
    for (int64_t at = 8; at < length; at += 8) hash = (hash ^ hash >> 29 ^ part_of(cell + at, length - at, end)) * odd;
    uint64_t slot = (hash ^ hash >> 32) * odd >> (64 - known.bits);
    for (int probes = 0; probes < MOST_PROBES; probes++, slot = (slot + 1) & mask) {
        const int32_t code = known.table[slot] - 1;
        if (code == NO_CODE || (known.heads[code] == head && known.offsets[code + 1] - known.offsets[code] == length &&
                                (length <= 8 || !memcmp(known.letters + known.offsets[code] + 8, cell + 8, length - 8))))
            return &known.table[slot];
    }
    return NULL;
}

/* Fill an empty dictionary, numbering the distinct cells in the order in which they occur. Returns how many there are. */
int64_t encode_cells(const char *text, int64_t size, const Span *cells, int64_t rows, const Dictionary *dictionary,
                     int32_t *codes) {
    const Dictionary known = *dictionary;
    int32_t distinct = known.offsets[0] = 0;
    for (int64_t row = 0; row < rows; row++) {
        if (row + CELLS_AHEAD < rows) __builtin_prefetch(text + cells[row + CELLS_AHEAD].start);
        const char *cell = text + cells[row].start;
        const int64_t length = cells[row].length;
        const uint64_t head = part_of(cell, length, text + size);
        int32_t *slot = slot_of(known, cell, length, head, text + size);
        if (!slot) return UNUSUAL;
        if (!*slot) {
            memcpy(known.letters + known.offsets[distinct], cell, length);
            known.heads[distinct] = head;
            known.offsets[distinct + 1] = known.offsets[distinct] + length;
            *slot = ++distinct;
        }
        codes[row] = *slot - 1;
    }
    return distinct;
}

/* Give each cell its code in the dictionary, or NO_CODE. */
void find_cells(const char *text, int64_t size, const Span *cells, int64_t rows, const Dictionary *dictionary,
                int32_t *codes) {
    for (int64_t row = 0; row < rows; row++) {
        const char *cell = text + cells[row].start;
        const int64_t length = cells[row].length;
        const int32_t *slot = slot_of(*dictionary, cell, length, part_of(cell, length, text + size), text + size);
        codes[row] = slot ? *slot - 1 : NO_CODE;
    }
}

INLINE uint32_t rotated(uint32_t word, int by) { return word << by | word >> (32 - by); }

INLINE uint32_t scrambled(uint32_t word) { return rotated(word * 0xcc9e2d51, 15) * 0x1b873593; }

/* Each cell's MurmurHash3, in Appleby's x86 32-bit form. */
void hash_cells(const char *text, int64_t size, const Span *cells, int64_t rows, int64_t seed, uint32_t *hashes) {
    for (int64_t row = 0; row < rows; row++) {
        const char *at = text + cells[row].start;
        uint32_t state = seed;
        int64_t left = cells[row].length;
        for (; left >= 4; left -= 4, at += 4)
            state = rotated(state ^ scrambled(eight_bytes(at, text + size)), 13) * 5 + 0xe6546b64;
        state ^= scrambled(part_of(at, left, text + size)) ^ cells[row].length;
        state = (state ^ state >> 16) * 0x85ebca6b;
        state = (state ^ state >> 13) * 0xc2b2ae35;
        hashes[row] = state ^ state >> 16;
    }
}
