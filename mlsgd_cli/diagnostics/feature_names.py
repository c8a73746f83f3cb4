"""Features under the names that a notice gives them."""

from mlsgd_cli.data import Ints
from mlsgd_cli.terms import Design, Hashed, Spline


def recognisable_names(design: Design, positions: Ints) -> list[str]:
    """Name each feature, or its term if it is a knot or a hash's slot, which no one can look up in their file."""
    terms = [design.terms[owner] for owner in design.owners(positions)]
    return [
        f"part of {term.spelling}" if any(isinstance(inner, Spline | Hashed) for inner in term.everything()) else name
        for term, name in zip(terms, design.names(positions.tolist()), strict=True)
    ]
