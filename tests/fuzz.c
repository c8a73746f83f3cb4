/* Feeds the compiled readers well-formed, cut, damaged and huge text: `make fuzz ARGS="ROUNDS SEED"`.
   Every array is exactly as large as the Python side makes it, so the sanitizers see a step of one byte too far. */

#include <assert.h>

#include "readers.c"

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
    int32_t *table = calloc(1ull << bits, 4), *codes = exactly(4 * rows), *offsets = exactly(4 * rows + 4);
    uint64_t *heads = exactly(8 * rows);
    char *letters = exactly(total);
    int64_t distinct = encode_cells(data, size, cells, rows, table, bits, heads, codes, offsets, letters);
    for (int64_t row = 0; row < rows; row++) {
        assert(codes[row] < distinct && offsets[codes[row] + 1] - offsets[codes[row]] == cells[row].length);
        assert(!memcmp(letters + offsets[codes[row]], data + cells[row].start, cells[row].length));
    }
    free(table), free(codes), free(offsets), free(heads), free(letters);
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
    const int64_t feeds = count_byte(data, size, '\n'), room = (feeds < size / width ? feeds : size / width) + 1;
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

int main(int count, char **arguments) {
    const int64_t rounds = count > 1 ? atoll(arguments[1]) : 300000;
    state = count > 2 ? atoll(arguments[2]) : 1;
    for (int64_t round = 0; round < rounds; round++) {
        const int lines = round % 50000 ? below(8) : 200000;
        fuzz_csv(lines), fuzz_libsvm(lines);
        for (int number = 0; number < 10; number++) fuzz_number();
    }
    printf("No fault in %lld rounds. Read as clean: %lld CSV chunks, %lld libsvm chunks, %lld numbers.\n",
           (long long)rounds, (long long)accepted[0], (long long)accepted[1], (long long)accepted[2]);
    return !(accepted[0] && accepted[1] && accepted[2]);
}
