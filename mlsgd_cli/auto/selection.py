"""The terms that the search has added to a fit, and the variables behind each."""

from collections.abc import Sequence

from mlsgd_cli.auto.backfit import Backfit
from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.variables import Group
from mlsgd_cli.terms import Term

_NEARLY_BEST = 0.7  # A candidate whose evidence has fallen below this share of the next one's waits its turn again.


class Selection:
    def __init__(self, fit: Backfit) -> None:
        self.fit = fit
        self._groups: dict[Term, Group] = {}

    def offered(self, candidate: Component, group: Group) -> Component:
        self._groups[candidate.term] = group
        return candidate

    def group_of(self, candidate: Component) -> Group:
        return self._groups[candidate.term]

    def in_use(self, size: int | None = None) -> dict[Group, Component]:
        """Return the added terms, or those of so many variables."""
        added = {self.group_of(component): component for component in self.fit.components if not component.is_required}
        return {group: component for group, component in added.items() if size in (None, len(group))}

    def add_best(self, candidates: Sequence[Component], least_evidence: float, most: int | None = None) -> int:
        """Add one candidate of each group at most, each weighed against the residuals that the last one left."""
        fit, added = self.fit, set[Group]()
        queue = [candidate for candidate in fit.weighed(candidates) if candidate.log_evidence > least_evidence]
        while queue and len(added) != most:
            queue.sort(key=lambda candidate: candidate.log_evidence)
            best = queue.pop()
            if self.group_of(best) in added or not fit.weigh(best).log_evidence > least_evidence:
                continue
            if queue and best.log_evidence < _NEARLY_BEST * queue[-1].log_evidence:
                queue.append(best)
                continue
            fit.add(best)
            added.add(self.group_of(best))
            if not fit.family.is_quadratic:
                fit.linearise()
        if added:
            fit.linearise()
        return len(added)
