"""Choosing one main effect for each variable that the evidence supports."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mlsgd_cli.auto.components import Component
from mlsgd_cli.auto.selection import Selection
from mlsgd_cli.auto.variables import ExactValues, Stepped, Variable
from mlsgd_cli.matrix import Matrix

MAIN_EVIDENCE = 0.3
_EXACT_VALUES_EVIDENCE = 10.0  # They are hard to read, so they must matter beyond doubt.


class MainEffects:
    def __init__(self, selection: Selection, variables: Sequence[Variable]) -> None:
        self._selection, self._fit = selection, selection.fit
        self._variables = [variable for variable in variables if not variable.is_settled]

    def choose(self) -> None:
        fit = self._fit
        self.add_absent()
        fit.rediagonalise()
        fit.sweep(3)
        fit.rediagonalise()
        # The first choices were made against residuals that still held the other columns' effects.
        for (variable,), component in self._selection.in_use(1).items():
            if component.basis is not None or isinstance(variable, Stepped):
                fit.swap(component, partial(self._others, variable, component))
        fit.linearise()
        self.add_absent()
        fit.sweep(2)
        exact = [self._exact_values(variable) for variable in self._variables if isinstance(variable, ExactValues)]
        if self._selection.add_best(exact, _EXACT_VALUES_EVIDENCE):
            fit.sweep(2)

    def add_absent(self) -> None:
        absent = (variable for variable in self._absent() if not isinstance(variable, ExactValues))
        self._selection.add_best([own for variable in absent for own in self._candidates(variable)], MAIN_EVIDENCE)

    def complete(self) -> None:
        """Give a main effect to each column of a cross. On a sample, give one to all: the other rows may find a use."""
        fit = self._fit
        crossed = {variable for group in self._selection.in_use() for variable in group}
        is_sampled = fit.sample.stands_for.sum() > 2 * fit.sample.frame.rows * fit.sample.copies
        for variable in self._absent():
            if variable in crossed or (is_sampled and not isinstance(variable, ExactValues)):
                for candidate in fit.weighed(self._candidates(variable)[:1]):
                    fit.add(candidate)
        fit.linearise()

    def _absent(self) -> list[Variable]:
        in_use = self._selection.in_use(1)
        return [variable for variable in self._variables if (variable,) not in in_use]

    def _candidates(self, variable: Variable) -> list[Component]:
        terms = variable.main_effects(self._fit.residuals)
        return [self._selection.offered(Component.of(term, self._fit.sample), (variable,)) for term in terms]

    def _others(self, variable: Variable, present: Component) -> list[Component]:
        others = [candidate for candidate in self._candidates(variable) if candidate.term != present.term]
        return [candidate.diagonalise(self._fit.residuals) for candidate in others]

    def _exact_values(self, variable: Variable) -> Component:
        """Number the values directly, since most such candidates fail and learning their levels is slow."""
        values, codes = np.unique(self._fit.sample.frame.numbers(variable.subject.columns[0]), return_inverse=True)
        candidate = Component(variable.subject, Matrix.one_hot(codes, len(values)), None)
        return self._selection.offered(candidate, (variable,))
