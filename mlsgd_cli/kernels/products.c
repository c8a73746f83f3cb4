/* The loops over a matrix's stored entries. The caller has checked every slot and every start, and has put zeros in
   the sums. Without `values`, every entry is 1. Passing NULL by name gives that case a loop of its own. */

#include "common.h"

enum { COLUMNS_AT_ONCE = 4 }; /* One alone waits on its own stores, and many reach more slots than the cache holds. */

/* Row i has the entries from starts[i] to starts[i + 1]. */
typedef struct {
    const int32_t *slots, *starts;
    const double *values;
    int64_t count;
} Rows;

/* Every row has `per_row` entries. The first entries of all rows come first, then the second, and so on. */
typedef struct {
    const int32_t *slots;
    const double *values;
    int64_t count, per_row, width;
} Columns;

INLINE double value_at(const double *values, int64_t entry) { return values ? values[entry] : 1.0; }

/* Gather adds an entry's value times its slot's number to its row's sum. Scatter does the reverse. */
enum Way { GATHER, SCATTER };

INLINE void some_columns(enum Way way, const Columns x, const double *values, int64_t first, int count,
                         const double *restrict numbers, double *restrict sums) {
    for (int64_t row = 0; row < x.count; row++)
        for (int column = 0; column < count; column++) {
            const int64_t entry = (first + column) * x.count + row, slot = x.slots[entry];
            sums[way == GATHER ? row : slot] += value_at(values, entry) * numbers[way == GATHER ? slot : row];
        }
}

INLINE void all_columns(enum Way way, const Columns x, const double *values, const double *numbers, double *sums) {
    int64_t first = 0;
    for (; first + COLUMNS_AT_ONCE <= x.per_row; first += COLUMNS_AT_ONCE)
        some_columns(way, x, values, first, COLUMNS_AT_ONCE, numbers, sums);
    for (; first < x.per_row; first++) some_columns(way, x, values, first, 1, numbers, sums);
}

/* X times the coefficients (vectors x width), into `sums` (vectors x rows). */
void gather_columns(const Columns *x, const double *coefficients, int64_t vectors, double *sums) {
    for (; vectors--; coefficients += x->width, sums += x->count)
        if (x->values) all_columns(GATHER, *x, x->values, coefficients, sums);
        else all_columns(GATHER, *x, NULL, coefficients, sums);
}

/* X' times the factors (vectors x rows), into `sums` (vectors x width). */
void scatter_columns(const Columns *x, const double *factors, int64_t vectors, double *sums) {
    for (; vectors--; factors += x->count, sums += x->width)
        if (x->values) all_columns(SCATTER, *x, x->values, factors, sums);
        else all_columns(SCATTER, *x, NULL, factors, sums);
}

INLINE void some_column_pairs(const Columns left, const Columns right, int has_values, int64_t own, int64_t first,
                              int count, const double *restrict weights, int64_t stride, double *restrict sums) {
    for (int64_t row = 0; row < left.count; row++) {
        const int64_t entry = own * left.count + row;
        const double weighted = weights[row] * (has_values ? value_at(left.values, entry) : 1);
        double *line = sums + left.slots[entry] * stride;
        for (int column = 0; column < count; column++) {
            const int64_t other = (first + column) * right.count + row;
            line[right.slots[other]] += weighted * (has_values ? value_at(right.values, other) : 1);
        }
    }
}

INLINE void all_column_pairs(const Columns left, const Columns right, int has_values, int is_same,
                             const double *weights, int64_t stride, double *sums) {
    for (int64_t own = 0; own < left.per_row; own++) {
        for (int64_t row = 0, entry = own * left.count; is_same && row < left.count; row++, entry++)
            sums[left.slots[entry] * (stride + 1)] +=
                weights[row] * value_at(left.values, entry) * value_at(left.values, entry) / 2;
        int64_t first = is_same ? own + 1 : 0;
        for (; first + COLUMNS_AT_ONCE <= right.per_row; first += COLUMNS_AT_ONCE)
            some_column_pairs(left, right, has_values, own, first, COLUMNS_AT_ONCE, weights, stride, sums);
        for (; first < right.per_row; first++)
            some_column_pairs(left, right, has_values, own, first, 1, weights, stride, sums);
    }
}

/* Add L'WR to `sums`, whose lines are `stride` apart. If both are one matrix, each pair of entries is visited once, and
   what is added makes L'WL only together with its transpose. */
void scatter_column_pairs(const Columns *left, const Columns *right, const double *weights, int64_t stride, double *sums) {
    if (left->values || right->values) all_column_pairs(*left, *right, 1, left == right, weights, stride, sums);
    else all_column_pairs(*left, *right, 0, left == right, weights, stride, sums);
}

INLINE void all_rows(enum Way way, const Rows x, const double *values, const double *restrict numbers, int64_t vectors,
                     double *restrict sums) {
    for (int64_t row = 0; row < x.count; row++)
        for (int64_t entry = x.starts[row], end = x.starts[row + 1]; entry < end; entry++) {
            const int64_t slot = x.slots[entry], to = way == GATHER ? row : slot, from = way == GATHER ? slot : row;
            for (int64_t at = 0; at < vectors; at++)
                sums[to * vectors + at] += value_at(values, entry) * numbers[from * vectors + at];
        }
}

/* X times the coefficients (width x vectors), into `sums` (rows x vectors). */
WIDE_IF_POSSIBLE void gather_rows(const Rows *x, const double *coefficients, int64_t vectors, double *sums) {
    if (vectors != 1) all_rows(GATHER, *x, x->values, coefficients, vectors, sums);
    else if (x->values) all_rows(GATHER, *x, x->values, coefficients, 1, sums);
    else all_rows(GATHER, *x, NULL, coefficients, 1, sums);
}

/* X' times the factors (rows x vectors), into `sums` (width x vectors). */
WIDE_IF_POSSIBLE void scatter_rows(const Rows *x, const double *factors, int64_t vectors, double *sums) {
    if (vectors != 1) all_rows(SCATTER, *x, x->values, factors, vectors, sums);
    else if (x->values) all_rows(SCATTER, *x, x->values, factors, 1, sums);
    else all_rows(SCATTER, *x, NULL, factors, 1, sums);
}

/* As scatter_column_pairs. */
void scatter_row_pairs(const Rows *left, const Rows *right, const double *weights, int64_t stride, double *restrict sums) {
    const int is_same = left == right;
    for (int64_t row = 0; row < left->count; row++)
        for (int64_t entry = left->starts[row]; entry < left->starts[row + 1]; entry++) {
            const double weighted = weights[row] * value_at(left->values, entry);
            double *line = sums + left->slots[entry] * stride;
            if (is_same) line[left->slots[entry]] += weighted * value_at(left->values, entry) / 2;
            for (int64_t other = is_same ? entry + 1 : right->starts[row]; other < right->starts[row + 1]; other++)
                line[right->slots[other]] += weighted * value_at(right->values, other);
        }
}
