"""--bound: which features each one means."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlsgd_cli.core.errors import UsageError, flag, listing, quoted
from mlsgd_cli.core.names import matching_names, nearest
from mlsgd_cli.core.slots import SlotRules
from mlsgd_cli.settings.fitting import Bounds


def bounded(rules: SlotRules, names: Sequence[str], bounds: Bounds) -> SlotRules:
    """All bounds on one feature hold together."""
    lows, highs = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for pattern, (low, high) in bounds:
        if not (found := set(matching_names(pattern, names))):
            raise UsageError(
                f"{flag('bound')} {quoted(pattern)} matches no feature.{nearest(pattern, names[:10_000])} "
                f"The features are {listing(names)}."
            )
        places = [place for place, name in enumerate(names) if name in found]
        lows[places] = np.maximum(lows[places], -np.inf if low is None else low)
        highs[places] = np.minimum(highs[places], np.inf if high is None else high)
    rules = replace(rules, bounds=(lows, highs))
    assert rules.limits is not None
    if clashes := [names[place] for place in np.flatnonzero(np.greater(*rules.limits)).tolist()]:
        raise UsageError(
            f"{flag('bound')}, {flag('increasing')} and {flag('decreasing')} leave no coefficient for "
            f"{listing(clashes)}."
        )
    return rules
