/* The loops over rows that lie on a grid of knots. A row touches the corners of one cell, each by its nearness. The
   caller has checked that every corner has a place in the arrays. Each loop adds to the sums that it is given. */

#include "common.h"

enum { MOST_AXES = 3, MOST_CORNERS = 8, MOST_SQUARES = 27, AT_ONCE = 4 };

typedef double Numbers __attribute__((vector_size(8 * AT_ONCE), aligned(8), may_alias));

typedef struct {
    const int32_t *cells; /* Each row's lowest corner. */
    int64_t count, axes;
    const double *shares[MOST_AXES]; /* How far along its cell each row lies, from 0 to 1. */
    int64_t steps[MOST_AXES];        /* From a corner to the next one along an axis. */
} Grid;

INLINE void corner_offsets(const Grid x, int axes, int64_t *offsets) {
    offsets[0] = 0;
    for (int axis = 0; axis < axes; axis++)
        for (int corner = 0; corner < 1 << axis; corner++) offsets[corner + (1 << axis)] = offsets[corner] + x.steps[axis];
}

INLINE void corner_values(const Grid x, int axes, int64_t row, double *values) {
    values[0] = 1;
    for (int axis = 0; axis < axes; axis++)
        for (int corner = 0; corner < 1 << axis; corner++) {
            values[corner + (1 << axis)] = values[corner] * x.shares[axis][row];
            values[corner] -= values[corner + (1 << axis)];
        }
}

INLINE void gather(const Grid x, int axes, const double *restrict heights, int64_t vectors, double *restrict sums) {
    int64_t offsets[MOST_CORNERS];
    double values[MOST_CORNERS];
    corner_offsets(x, axes, offsets);
    for (int64_t row = 0; row < x.count; row++) {
        corner_values(x, axes, row, values);
        const double *lowest = heights + x.cells[row] * vectors;
        int64_t vector = 0;
        for (; vector + AT_ONCE <= vectors; vector += AT_ONCE) {
            Numbers sum = {0};
            for (int corner = 0; corner < 1 << axes; corner++) sum += values[corner] * *(const Numbers *)(lowest + offsets[corner] * vectors + vector);
            for (int at = 0; at < AT_ONCE; at++) sums[(vector + at) * x.count + row] += sum[at];
        }
        for (; vector < vectors; vector++) {
            double sum = 0;
            for (int corner = 0; corner < 1 << axes; corner++) sum += values[corner] * lowest[offsets[corner] * vectors + vector];
            sums[vector * x.count + row] += sum;
        }
    }
}

INLINE void scatter(const Grid x, int axes, const double *restrict factors, int64_t vectors, double *restrict sums) {
    int64_t offsets[MOST_CORNERS];
    double values[MOST_CORNERS];
    corner_offsets(x, axes, offsets);
    for (int64_t row = 0; row < x.count; row++) {
        corner_values(x, axes, row, values);
        double *lowest = sums + x.cells[row] * vectors;
        int64_t vector = 0;
        for (; vector + AT_ONCE <= vectors; vector += AT_ONCE) {
            const Numbers own = *(const Numbers *)(factors + row * vectors + vector);
            for (int corner = 0; corner < 1 << axes; corner++) *(Numbers *)(lowest + offsets[corner] * vectors + vector) += values[corner] * own;
        }
        for (; vector < vectors; vector++)
            for (int corner = 0; corner < 1 << axes; corner++)
                lowest[offsets[corner] * vectors + vector] += values[corner] * factors[row * vectors + vector];
    }
}

INLINE void squares(const Grid x, int axes, const double *restrict weights, int64_t unused, double *restrict sums) {
    double values[MOST_SQUARES];
    (void)unused;
    for (int64_t row = 0; row < x.count; row++) {
        if (weights[row] == 0) continue;
        int count = 1;
        values[0] = weights[row];
#pragma GCC unroll 3
        for (int axis = axes - 1; axis >= 0; axis--, count *= 3) {
            const double high = x.shares[axis][row], low = 1 - high;
            for (int at = 0; at < count; at++) {
                values[2 * count + at] = values[at] * (high * high);
                values[count + at] = values[at] * (low * high);
                values[at] *= low * low;
            }
        }
        for (int at = 0; at < count; at++) sums[(int64_t)x.cells[row] * count + at] += values[at];
    }
}

/* Each number of axes gets a loop of its own, which the compiler unrolls. */
#define BY_AXES(loop, numbers, vectors)                      \
    (x->axes == 0   ? loop(*x, 0, numbers, vectors, sums)    \
     : x->axes == 1 ? loop(*x, 1, numbers, vectors, sums)    \
     : x->axes == 2 ? loop(*x, 2, numbers, vectors, sums)    \
                    : loop(*x, 3, numbers, vectors, sums))

/* X times the heights (corners x vectors), into `sums` (vectors x rows). */
WIDE_IF_POSSIBLE void gather_grid(const Grid *x, const double *heights, int64_t vectors, double *sums) {
    if (vectors == 1) BY_AXES(gather, heights, 1);
    else BY_AXES(gather, heights, vectors);
}

/* X' times the factors (rows x vectors), into `sums` (corners x vectors). */
WIDE_IF_POSSIBLE void scatter_grid(const Grid *x, const double *factors, int64_t vectors, double *sums) {
    if (vectors == 1) BY_AXES(scatter, factors, 1);
    else BY_AXES(scatter, factors, vectors);
}

/* For each cell, the weighted sums of (1 - share)^2, share (1 - share) and share^2, multiplied across the axes. */
void scatter_grid_squares(const Grid *x, const double *weights, double *sums) { BY_AXES(squares, weights, 1); }
