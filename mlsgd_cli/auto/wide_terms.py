"""The terms that are too wide or too many to select one at a time: words, and the lines of a very wide table."""

from collections.abc import Sequence

from mlsgd_cli.auto.backfit import Backfit
from mlsgd_cli.auto.joint import CLEAR_GAIN, Joint, JointSetting
from mlsgd_cli.terms import Chars, Numeric, Term, Text

_MOST_CURVES = 200  # Of more columns of numbers than this, all but half as many stay lines.
_WORD_VARIANCE = 16.0  # Of a word's coefficient, in units of the margin. It is where the search for a strength starts.


def surplus_lines(terms: Sequence[Term], fit: Backfit) -> list[Term]:
    """Of very many columns of numbers, find those that are least related to the label."""
    lines: list[Term] = [term for term in terms if isinstance(term, Numeric)]
    if len(lines) <= _MOST_CURVES:
        return []

    def relatedness(line: Term) -> float:
        x = line.encode(fit.sample.frame).to_dense()[:, 0]
        return float(((fit.residuals.values @ (x - x.mean())) ** 2).sum() / (x.var() or 1.0))

    return sorted(lines, key=relatedness)[: len(lines) - _MOST_CURVES // 2]


def add_words(column: str, fit: Backfit, setting: JointSetting, most: int) -> dict[Term, float | None]:
    """Add a column's words and pairs if the checking rows gain by them, and their fragments if they gain more.

    Return the strength of each added term.
    """
    terms = fit.sample.fitted([Text(column, 2, most=most)])
    if not terms:
        return {}
    strength = fit.residuals.noise / (_WORD_VARIANCE * fit.unit**2)
    joint = Joint(setting, terms, fit.margins)
    best = joint.fit_from_zero(strength)
    if best.losses.gain_over(fit.residuals.losses) > CLEAR_GAIN:
        with_chars = terms + fit.sample.fitted([Chars(column, most=most)])
        fuller_joint = Joint(setting, with_chars, fit.margins)
        fuller = fuller_joint.fit_from_zero(2 * strength)  # Each of the two terms has rows of unit length.
        if fuller.losses.gain_over(best.losses) > 2:
            terms, joint, best = with_chars, fuller_joint, fuller
    best = joint.by_checking_rows(best, least_gain=1)
    if best.losses.gain_over(fit.residuals.losses) < 1:
        return {}
    fit.absorb(best.margins, best.freedom)
    return dict.fromkeys(terms, best.strength)
