/* Readers for clean chunks of CSV and libsvm. They report no faults: at anything unusual they return UNUSUAL, and the
   Arrow readers take the chunk from its start. They keep no state and write only to the arrays that they are given. */

#include "number.h"

enum Role { SKIPPED, NUMBER, TEXT };

int64_t count_byte(const char *text, int64_t size, char wanted) {
    int64_t total = 0, at = 0;
    for (; at + 240 <= size; at += 240) {
        uint8_t count = 0; /* A narrow counter lets the compiler compare a whole vector at a time. */
        for (int next = 0; next < 240; next++) count += text[at + next] == wanted;
        total += count;
    }
    for (; at < size; at++) total += text[at] == wanted;
    return total;
}

/* Past the LF or CRLF at `at`. NULL if there is none. */
INLINE const char *after_line_end(const char *at, const char *end) {
    at += peek(at, end) == '\r';
    return at == end ? at : *at == '\n' ? at + 1 : NULL;
}

/* The first byte that is `stop`, `other` or a line end. */
INLINE const char *find(const char *at, const char *end, uint8_t stop, uint8_t other) {
    for (;; at += 8) {
        uint64_t word = eight_bytes(at, end), a = word ^ EACH_BYTE(stop), b = word ^ EACH_BYTE(other);
        uint64_t c = word ^ EACH_BYTE('\n'), d = word ^ EACH_BYTE('\r'), one = EACH_BYTE(1);
        uint64_t found = (((a - one) & ~a) | ((b - one) & ~b) | ((c - one) & ~c) | ((d - one) & ~d)) & EACH_BYTE(0x80);
        if (found) return at + (__builtin_ctzll(found) >> 3);
    }
}

/* A cell with no quote in it, or one in quotes that holds no quote, backslash or line end. Returns where it ends. */
INLINE const char *read_cell(const char *text, const char *at, const char *end, char delimiter, Span *span) {
    const int is_quoted = peek(at, end) == '"';
    const char *first = at + is_quoted, *last = is_quoted ? find(first, end, '"', '\\') : find(at, end, '"', delimiter);
    if (is_quoted && peek(last, end) != '"') return NULL;
    *span = (Span){first - text, last - first};
    return last + is_quoted;
}

/* `gaps` holds spellings, each followed by a line feed. */
static int is_gap(const char *cell, int64_t length, const char *gaps) {
    for (const char *next; (next = strchr(gaps, '\n')); gaps = next + 1)
        if (next - gaps == length && !memcmp(gaps, cell, length)) return 1;
    return 0;
}

/* Fill a run of `room` items for each NUMBER column in `numbers`, with NaN for gaps, and for each TEXT column in
   `spans`. Returns the number of rows. */
int64_t read_csv(const char *text, int64_t size, char delimiter, char mark, const char *gaps, const char *roles,
                 int64_t width, int64_t room, double *numbers, Span *spans) {
    const char *at = text, *end = text + size;
    int64_t row = 0;
    while (at < end) {
        const char *next = after_line_end(at, end);
        if (next) {
            at = next;
            continue;
        }
        if (row == room) return UNUSUAL;
        int64_t number = row, span = row;
        for (int64_t column = 0;; column++) {
            Span cell;
            if (roles[column] == NUMBER) {
                /* There are more columns than the processor follows by itself. */
                if (row + CELLS_AHEAD < room) __builtin_prefetch(&numbers[number + CELLS_AHEAD], 1);
                next = read_number(at, end, mark, &numbers[number]);
                if (RARELY(!next)) {
                    next = read_cell(text, at, end, delimiter, &cell);
                    if (!next || !is_gap(text + cell.start, cell.length, gaps)) return UNUSUAL;
                    numbers[number] = NAN;
                }
                number += room;
            } else {
                if (!(next = read_cell(text, at, end, delimiter, &cell))) return UNUSUAL;
                if (roles[column] == TEXT) spans[span] = cell, span += room;
            }
            if (column == width - 1) break;
            if (RARELY(peek(next, end) != delimiter)) return UNUSUAL;
            at = next + 1;
        }
        if (!(at = after_line_end(next, end))) return UNUSUAL;
        row++;
    }
    return row;
}

INLINE const char *after_blanks(const char *at, const char *end) {
    while (peek(at, end) == ' ' || peek(at, end) == '\t') at++;
    return at;
}

/* Fill `labels` and `starts` for up to `room` rows, and `indices` and `values` with an item for each colon in the text.
   The indices of a row must ascend. Returns the number of rows. */
int64_t read_libsvm(const char *text, int64_t size, int64_t room, Span *labels, int32_t *starts, int32_t *indices,
                    double *values) {
    const char *at = text, *end = text + size, *next;
    int64_t row = 0, entry = 0;
    starts[0] = 0;
    while ((at = after_blanks(at, end)) < end) {
        if ((next = after_line_end(at, end))) {
            at = next;
            continue;
        }
        double label;
        if (row == room || !(next = read_number(at, end, '.', &label))) return UNUSUAL;
        labels[row] = (Span){at - text, next - at};
        for (int64_t previous = -1; (at = after_blanks(next, end)) > next; entry++) {
            uint64_t index = 0;
            const char *colon = read_digits(at, end, &index);
            if (colon == at) break;
            if (colon - at > 10 || index > INT32_MAX || (int64_t)index <= previous) return UNUSUAL;
            if (peek(colon, end) != ':' || !(next = read_number(colon + 1, end, '.', &values[entry]))) return UNUSUAL;
            previous = indices[entry] = index;
        }
        if (!(at = after_line_end(at, end))) return UNUSUAL;
        starts[++row] = entry;
    }
    return row;
}
