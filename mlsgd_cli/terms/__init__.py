"""From columns to features. Only training needs `learn` and `request`, so it imports them by name."""

from mlsgd_cli.terms.binding import bind, own_columns, scoring_roles
from mlsgd_cli.terms.bins import Bins
from mlsgd_cli.terms.calls import spelled
from mlsgd_cli.terms.cross import Cross
from mlsgd_cli.terms.curve import Curve
from mlsgd_cli.terms.date import CalendarPart, Dated, Trend
from mlsgd_cli.terms.design import Design
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.hashed import Hashed, HashKey
from mlsgd_cli.terms.kinds import KINDS
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.missing import Missing
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.rules import bounded
from mlsgd_cli.terms.smooth import Smooth
from mlsgd_cli.terms.spellings import printed_number
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.surface import Surface
from mlsgd_cli.terms.term import MISSING_NAME, ColumnTerm, Findings, Plain, Term
from mlsgd_cli.terms.text import Chars, Text
from mlsgd_cli.terms.vector import Vector
