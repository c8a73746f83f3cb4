"""Encoded rows: the matrix of features, the blocks that hold it, and its moments."""

from mlsgd_cli.matrix.basis import InBasis, basis_columns
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.combine import is_better_dense, multiplied, packed, side_by_side, stacked
from mlsgd_cli.matrix.cumulative import Cumulative
from mlsgd_cli.matrix.grid import Grid, along_axes, gram_of_band
from mlsgd_cli.matrix.indexing import distinct, positions_in, row_ranges
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.matrix.parts import Indexed
