"""Sizes past which input is refused, before anything of that size is allocated."""

MAX_LINE_BYTES = 64 << 20
MAX_FEATURES = 2**31 - 1  # Spark's vectors have int32 sizes.
MAX_COLUMNS = 100_000
MAX_JSON_KEYS = 10_000
MAX_JSON_DEPTH = 100
MAX_CLASSES = 10_000
MAX_CLASSES_UNASKED = 100
MAX_COEFFICIENTS = 100_000_000
MAX_SEGMENTS = 1000  # Of one --by column.
MAX_FOLDS = 100
MAX_TERMS = 10_000  # That one --term stands for, through patterns.
MAX_PIECES = 1000  # Knots or bins.
MAX_HASH_BITS = 24
MAX_FACTORS = 6
MAX_COMBINATIONS = 1_000_000
MAX_CROSS_ENTRIES = 1000  # In the mean row.
MAX_STANDARD_ERRORS = 5000
MAX_CONTRIBUTIONS = 1000  # Of the features of vectors.
MAX_REASONS = 100
MAX_EXPRESSION_LENGTH = 20_000  # In characters.
MAX_BRACKETS = 20  # Inside one another, in an expression.
# These two count the computed columns that an expression uses as if they were written out in it.
MAX_EXPRESSION_DEPTH = 60
MAX_EXPRESSION_SIZE = 10_000  # Columns, constants and operations.
