"""Every kind of term."""

from mlsgd_cli.terms.bins import Bins
from mlsgd_cli.terms.cross import Cross
from mlsgd_cli.terms.date import CalendarPart, Trend
from mlsgd_cli.terms.hashed import Hashed, HashKey
from mlsgd_cli.terms.levels import Levels
from mlsgd_cli.terms.logarithm import Logarithm
from mlsgd_cli.terms.missing import Missing
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.smooth import Smooth
from mlsgd_cli.terms.spline import Spline
from mlsgd_cli.terms.surface import Surface
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.text import Chars, Text
from mlsgd_cli.terms.vector import Vector

_ALL = (
    Numeric,
    Levels,
    Vector,
    Spline,
    Smooth,
    Bins,
    Logarithm,
    Missing,
    Hashed,
    HashKey,
    Text,
    Chars,
    CalendarPart,
    Trend,
    Cross,
    Surface,
)
KINDS: dict[str, type[Term]] = {kind.kind: kind for kind in _ALL}
FUNCTIONS = {function: kind for kind in KINDS.values() for function in kind.functions}
