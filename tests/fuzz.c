/* Feeds the C well-formed, cut, damaged and huge text, and matrices of every shape: `make fuzz ARGS="ROUNDS SEED"`.
   Every array is exactly as large as the Python side makes it, so the sanitizers see a step of one byte too far. */

#include <assert.h>

#include "grids.c"
#include "products.c"
#include "readers.c"
#include "strings.c"

static uint64_t state;
static char text[1 << 24];
static int64_t size, accepted[3];

static uint64_t below(uint64_t bound) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 24) % bound;
}

static void put(const char *piece) {
    for (; *piece && size < (int64_t)sizeof text; piece++) text[size++] = *piece;
}

static void put_digits(int count) {
    while (count--) put((char[]){'0' + (below(4) ? below(10) : 9 * below(2)), 0});
}

static void put_number(void) {
    put((const char *[]){"", "", "-", "+"}[below(4)]);
    put_digits(below(500) ? 1 + below(below(4) ? 4 : 22) : below(900));
    if (below(3)) put("."), put_digits(below(below(2) ? 6 : 24));
    if (!below(5)) put((const char *[]){"e", "E-", "e+"}[below(3)]), put_digits(1 + below(below(40) ? 1 : 25));
}

static void put_word(void) {
    const int is_quoted = !below(4);
    put(is_quoted ? "\"" : "");
    if (below(2)) put_digits(below(20));
    else put((const char *[]){"", "NA", "caf\xc3\xa9", "eight by", "nine bytes"}[below(5)]);
    put(is_quoted ? ",\"" : "");
}

static void damage(void) {
    static const char odd[] = "\0\"\\,:.\r\n\t -+eE#x9\xff";
    for (int faults = below(2) ? 0 : 1 + below(3); faults && size; faults--)
        if (below(3)) text[below(size)] = below(4) ? odd[below(sizeof odd)] : (char)below(256);
        else size = below(size + 1);
}

static void *exactly(int64_t bytes) { return malloc(bytes); }

static char *copied(void) { return memcpy(exactly(size), text, size); }

static void check_codes(const char *data, const Span *cells, int64_t rows) {
    int64_t bits = 65 - __builtin_clzll(rows), total = 0;
    for (int64_t row = 0; row < rows; row++) total += cells[row].length;
    const Dictionary known = {calloc(1ull << bits, 4), bits, exactly(8 * rows), exactly(4 * rows + 4), exactly(total)};
    int32_t *codes = exactly(4 * rows), *found = exactly(4 * rows), *offsets = known.offsets;
    uint32_t *hashes = exactly(4 * rows), *hash_of_code = exactly(4 * rows);
    const int64_t added = 1 + below(rows), distinct = encode_cells(data, size, cells, added, &known, codes);
    find_cells(data, size, cells, rows, &known, found);
    hash_cells(data, size, cells, rows, 42, hashes);
    for (int64_t row = 0; row < added; row++) assert(found[row] == codes[row]), hash_of_code[codes[row]] = hashes[row];
    for (int64_t row = 0; row < rows; row++) {
        const int32_t code = found[row];
        if (code == NO_CODE) continue;
        assert(code < distinct && offsets[code + 1] - offsets[code] == cells[row].length);
        assert(!memcmp(known.letters + offsets[code], data + cells[row].start, cells[row].length));
        assert(hashes[row] == hash_of_code[code]);
    }
    free(known.table), free(known.heads), free(offsets), free(known.letters);
    free(codes), free(found), free(hashes), free(hash_of_code);
}

static void fuzz_csv(int lines) {
    const int64_t width = 1 + below(6);
    char *roles = exactly(width);
    int64_t counts[3] = {0};
    for (int column = 0; column < width; column++) counts[(int)(roles[column] = below(3))]++;
    for (size = 0; lines--; put(below(9) ? "\n" : below(2) ? "\r\n" : "\n\n"))
        for (int column = 0; column < width; column++) {
            put(column ? "," : "");
            if (roles[column] != NUMBER) put_word();
            else if (below(9)) put_number();
        }
    damage();
    char *data = copied();
    const int64_t feeds = count_byte(data, size, '\n'), is_open = !size || text[size - 1] != '\n';
    const int64_t room = (feeds < size / width ? feeds : size / width) + is_open;
    double *numbers = exactly(8 * room * counts[NUMBER]);
    Span *spans = exactly(8 * room * counts[TEXT]);
    const int64_t rows = read_csv(data, size, ',', '.', "\nNA\n", roles, width, room, numbers, spans);
    for (int column = 0; rows > 0 && column < counts[TEXT]; column++) check_codes(data, spans + column * room, rows);
    accepted[0] += rows > 0;
    free(roles), free(data), free(numbers), free(spans);
}

static void fuzz_libsvm(int lines) {
    for (size = 0; lines--; put(below(9) ? "\n" : " \r\n")) {
        put_number();
        for (uint64_t entries = below(5), index = 0; entries; entries--) {
            char spelled[32];
            snprintf(spelled, sizeof spelled, " %llu:", (unsigned long long)(index += 1 + below(below(200) ? 99 : 1ull << 33)));
            put(spelled), put_number();
        }
    }
    damage();
    char *data = copied();
    const int64_t room = count_byte(data, size, '\n') + 1, entries = count_byte(data, size, ':');
    Span *labels = exactly(8 * room);
    int32_t *starts = exactly(4 * room + 4), *indices = exactly(4 * entries);
    double *values = exactly(8 * entries);
    const int64_t rows = read_libsvm(data, size, room, labels, starts, indices, values);
    if (rows > 0) assert(starts[rows] == entries), check_codes(data, labels, rows), accepted[1]++;
    free(data), free(labels), free(starts), free(indices), free(values);
}

/* Against the C library, bit for bit. */
static void fuzz_number(void) {
    size = 0, put_number(), damage();
    char *data = copied(), *stop;
    double value;
    const char *last = read_number(data, data + size, '.', &value);
    if (last) {
        text[last - data] = 0;
        const double expected = strtod(text, &stop);
        assert(!*stop && isfinite(value) && !memcmp(&value, &expected, 8));
        accepted[2]++;
    }
    free(data);
}

/* Small whole numbers, so that sums are exact in any order. */
static double *whole_numbers(int64_t count) {
    double *numbers = exactly(8 * count);
    while (count--) numbers[count] = (double)below(9) - 4;
    return numbers;
}

enum { MOST = 12 };

/* One matrix in both layouts, and written out in full. */
typedef struct {
    Columns columns;
    Rows rows;
    double full[MOST][MOST];
} Example;

static Example example(int64_t count) {
    const int64_t per_row = below(10), width = 1 + below(MOST), entries = count * per_row;
    int32_t *by_column = exactly(4 * entries), *by_row = exactly(4 * entries), *starts = exactly(4 * count + 4);
    double *column_values = below(2) ? whole_numbers(entries) : NULL, *row_values = column_values ? exactly(8 * entries) : NULL;
    Example x = {{by_column, column_values, count, per_row, width}, {by_row, starts, row_values, count}, {{0}}};
    for (int64_t row = 0; row <= count; row++) starts[row] = row * per_row;
    for (int64_t entry = 0; entry < entries; entry++) {
        const int64_t row = entry / per_row, place = entry % per_row * count + row;
        x.full[row][by_row[entry] = by_column[place] = below(width)] += value_at(column_values, place);
        if (row_values) row_values[entry] = column_values[place];
    }
    return x;
}

static void check_products(const Example *x) {
    const int64_t count = x->rows.count, width = x->columns.width, vectors = 1 + below(3);
    double *coefficients = whole_numbers(vectors * width), *factors = whole_numbers(vectors * count);
    double *gathered[2] = {calloc(vectors * count, 8), calloc(vectors * count, 8)};
    double *scattered[2] = {calloc(vectors * width, 8), calloc(vectors * width, 8)};
    gather_columns(&x->columns, coefficients, vectors, gathered[0]), gather_rows(&x->rows, coefficients, vectors, gathered[1]);
    scatter_columns(&x->columns, factors, vectors, scattered[0]), scatter_rows(&x->rows, factors, vectors, scattered[1]);
    for (int64_t vector = 0; vector < vectors; vector++)
        for (int64_t row = 0; row < count; row++)
            for (int64_t slot = 0; slot < width; slot++) {
                const double value = x->full[row][slot];
                gathered[0][vector * count + row] -= value * coefficients[vector * width + slot];
                gathered[1][row * vectors + vector] -= value * coefficients[slot * vectors + vector];
                scattered[0][vector * width + slot] -= value * factors[vector * count + row];
                scattered[1][slot * vectors + vector] -= value * factors[row * vectors + vector];
            }
    for (int layout = 0; layout < 2; layout++) {
        for (int64_t at = 0; at < vectors * count; at++) assert(gathered[layout][at] == 0);
        for (int64_t at = 0; at < vectors * width; at++) assert(scattered[layout][at] == 0);
        free(gathered[layout]), free(scattered[layout]);
    }
    free(coefficients), free(factors);
}

static void check_pairs(const Example *left, const Example *right) {
    const int64_t count = left->rows.count, height = left->columns.width, width = right->columns.width;
    double *weights = whole_numbers(count), *sums[2] = {calloc(height * width, 8), calloc(height * width, 8)};
    scatter_column_pairs(&left->columns, &right->columns, weights, width, sums[0]);
    scatter_row_pairs(&left->rows, &right->rows, weights, width, sums[1]);
    for (int64_t a = 0; a < height; a++)
        for (int64_t b = 0; b < width; b++) {
            double expected = 0;
            for (int64_t row = 0; row < count; row++) expected += weights[row] * left->full[row][a] * right->full[row][b];
            for (int layout = 0; layout < 2; layout++)
                assert(sums[layout][a * width + b] + (left == right ? sums[layout][b * width + a] : 0) == expected);
        }
    free(weights), free(sums[0]), free(sums[1]);
}

static void fuzz_matrices(void) {
    const int64_t count = below(MOST + 1);
    const Example both[2] = {example(count), example(count)};
    check_products(both), check_pairs(both, both), check_pairs(both, both + 1);
    for (const Example *x = both; x < both + 2; x++) {
        free((void *)x->columns.slots), free((void *)x->columns.values);
        free((void *)x->rows.slots), free((void *)x->rows.starts), free((void *)x->rows.values);
    }
}

/* The corners of a row add up to 1, and gather and scatter are each other's transposes. */
static void fuzz_grid(void) {
    const int64_t count = below(MOST), width = 1 + below(MOST), vectors = 1 + below(10);
    int32_t *cells = exactly(4 * count);
    Grid x = {cells, count, below(MOST_AXES + 1), {0}, {0}};
    int64_t corners = width, moments = 1;
    for (int64_t row = 0; row < count; row++) cells[row] = below(width);
    for (int axis = 0; axis < x.axes; axis++, moments *= 3) {
        double *shares = exactly(8 * count);
        for (int64_t row = 0; row < count; row++) shares[row] = below(5) / 4.0;
        x.shares[axis] = shares, corners += x.steps[axis] = below(5);
    }
    double *heights = whole_numbers(corners * vectors), *factors = whole_numbers(count * vectors), difference = 0;
    double *gathered = calloc(count * vectors, 8), *scattered = calloc(corners * vectors, 8), *squared = calloc(width * moments, 8);
    gather_grid(&x, heights, vectors, gathered), scatter_grid(&x, factors, vectors, scattered);
    scatter_grid_squares(&x, factors, squared);
    for (int64_t at = 0; at < count * vectors; at++) difference += factors[at] * (1 + gathered[at % vectors * count + at / vectors]);
    for (int64_t at = 0; at < corners * vectors; at++) difference -= scattered[at] * (1 + heights[at]);
    assert(difference == 0);
    for (int axis = 0; axis < x.axes; axis++) free((void *)x.shares[axis]);
    free(cells), free(heights), free(factors), free(gathered), free(scattered), free(squared);
}

int main(int count, char **arguments) {
    const int64_t rounds = count > 1 ? atoll(arguments[1]) : 300000;
    state = count > 2 ? atoll(arguments[2]) : 1;
    for (int64_t round = 0; round < rounds; round++) {
        const int lines = round % 50000 ? below(8) : 200000;
        fuzz_csv(lines), fuzz_libsvm(lines);
        if (round % 10 == 0) fuzz_matrices(), fuzz_grid();
        for (int number = 0; number < 10; number++) fuzz_number();
    }
    printf("No fault in %lld rounds. Read as clean: %lld CSV chunks, %lld libsvm chunks, %lld numbers.\n",
           (long long)rounds, (long long)accepted[0], (long long)accepted[1], (long long)accepted[2]);
    return !(accepted[0] && accepted[1] && accepted[2]);
}
