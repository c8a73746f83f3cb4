"""Seeded problems whose columns are nearly one, and their optima by a barrier method that shares no code with mlsgd.

`python tests/ill_conditioned.py COUNT` fits that many with every solver, and counts false claims of convergence.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp, softmax
from truth import spreads

from mlsgd_cli.core.errors import InputError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.data.slots import SlotRules
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.parts import Dense, Sparse
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.training.fit import Trainer

LOSSES = "linear", "logistic", "poisson", "gamma", "tweedie", "multinomial", "svm", "quantile"
SOLVERS = {
    "lbfgs": {"solver": "lbfgs"},
    "newton": {"solver": "sgd"},
    "svrg": {"solver": "sgd", "mini_batch_fraction": 0.3},
    "fixed steps": {"solver": "sgd", "step_size": 0.05, "tol": 1e-4, "max_iter": 300},
}
EMPTY_COLUMNS = 1100  # So many that no Gram matrix is kept.


def _corner(z, width):
    """max(z, 0) as a hyperbola, with two derivatives."""
    root = np.hypot(z, width) + 1e-300
    return (z + root) / 2, (1 + z / root) / 2, (width / root) ** 2 / root / 2


def _row_losses(loss, margins, y, width):
    """For n x K margins: the losses, their n x K slopes and their n x K x K second derivatives."""
    if loss == "multinomial":
        shares, one_hot = softmax(margins, axis=1), np.eye(3)[y.astype(int)]
        hessians = shares[:, :, None] * (np.eye(3) - shares[:, None, :])
        return logsumexp(margins, axis=1) - (margins * one_hot).sum(axis=1), shares - one_hot, hessians
    m, sign = margins[:, 0], 2 * y - 1
    if loss == "linear":
        value, slope, curvature = (m - y) ** 2 / 2, m - y, np.ones_like(m)
    elif loss == "logistic":
        value, slope, curvature = np.logaddexp(0, -sign * m), expit(m) - y, expit(m) * expit(-m)
    elif loss == "poisson":
        value, slope, curvature = np.exp(m) - y + y * (np.log(y + (y == 0)) - m), np.exp(m) - y, np.exp(m)
    elif loss == "gamma":
        ratio = y * np.exp(-m)
        value, slope, curvature = ratio - 1 + m - np.log(y), 1 - ratio, ratio
    elif loss == "tweedie":
        up, down = np.exp(m / 2), y * np.exp(-m / 2)
        value, slope, curvature = 2 * (up + down) - 4 * np.sqrt(y), up - down, (up + down) / 2
    elif loss == "svm":
        value, slope, curvature = _corner(1 - sign * m, width)
        slope = -sign * slope
    else:
        value, slope, curvature = _corner(m - y, width)
        value, slope = value - (m - y) / 2, slope - 0.5
    return value, slope[:, None], curvature[:, None, None]


@dataclass(frozen=True)
class Case:
    loss: str
    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    reg: float
    l1_share: float
    floors: np.ndarray  # In the data's own units.
    is_sparse: bool

    @classmethod
    def of(cls, seed):
        rng, loss = np.random.default_rng(seed), LOSSES[seed % len(LOSSES)]
        rows, columns = rng.choice([25, 40, 150]), rng.choice([6, 20, 30])
        factors = rng.normal(size=(rows, rng.choice([1, 3])))
        z = factors[:, np.arange(columns) % factors.shape[1]] + rng.normal(
            0, 10 ** rng.uniform(-4, -1), (rows, columns)
        )
        is_sparse = rng.random() < 0.3
        z = z * (rng.random((rows, 1)) < 0.6) if is_sparse else z
        x = (z + rng.uniform(-5, 5, columns) * (not is_sparse)) * 10 ** rng.uniform(-3, 4, columns)
        signal = 0.5 * z[:, 0] + rng.choice([0, 0.5]) * (z[:, 3] - z[:, 0]) / (z[:, 3] - z[:, 0]).std()
        counts, amounts = rng.poisson(np.exp(signal)), rng.gamma(2, np.exp(signal) / 2)
        noisy = signal + rng.normal(size=rows)
        classes = np.digitize(noisy, np.quantile(noisy, [0.3, 0.7] if loss == "multinomial" else [0.5]))
        labels = {"linear": noisy, "quantile": noisy, "poisson": counts, "gamma": amounts, "tweedie": counts * amounts}
        y = labels.get(loss, classes).astype(float)
        weight = rng.lognormal(size=rows) if rng.random() < 0.3 else np.ones(rows)
        is_floored = (rng.random(columns) < 0.5) & (rng.random() < 0.6) & (loss != "multinomial")
        floors = np.where(is_floored, rng.choice([0, 0.3]) / spreads(x, weight), -np.inf)
        reg = 10 ** rng.uniform(-6, -2) * (rows < 150 or rng.random() < 0.7)
        return cls(loss, x, y, weight, reg, rng.choice([1, 1, 0.5, 0]), floors, is_sparse)

    @property
    def solvers(self):
        only = {"multinomial": ["lbfgs"], "svm": list(SOLVERS)[1:], "quantile": list(SOLVERS)[1:]}
        return only.get(self.loss, list(SOLVERS))

    def objective(self, coefficients, intercepts):
        losses = _row_losses(self.loss, self.x @ coefficients.T + intercepts, self.y, 0)[0]
        scaled = coefficients * spreads(self.x, self.weight)
        penalty = self.l1_share * np.abs(scaled).sum() + (1 - self.l1_share) * (scaled**2).sum() / 2
        return np.average(losses, weights=self.weight) + self.reg * penalty

    def optimum(self):
        """Damped Newton steps, with corners rounded and floors kept by an ever weaker barrier."""
        spread, centre = spreads(self.x, self.weight), self.x.mean(axis=0)
        classes = 3 if self.loss == "multinomial" else 1
        z, share = np.column_stack([(self.x - centre) / spread, np.ones(len(self.y))]), self.weight / self.weight.sum()
        low, reg = np.tile(np.append(self.floors * spread, -np.inf), classes), np.append(self.reg + 0 * spread, 0)
        l1, l2 = np.tile(reg * self.l1_share, classes), np.tile(reg * (1 - self.l1_share), classes)
        is_floored = low > -np.inf
        barrier = self.reg or 1e-4  # A stronger barrier would drive coefficients far out against a weak penalty.

        def value(b, width):
            losses = _row_losses(self.loss, z @ b.reshape(classes, -1).T, self.y, width)[0]
            return (
                share @ losses
                + l1 @ np.hypot(b, width)
                + l2 @ b**2 / 2
                - barrier * width * np.log(b - low)[is_floored].sum()
            )

        def newton_step(b, width):
            _, slopes, hessians = _row_losses(self.loss, z @ b.reshape(classes, -1).T, self.y, width)
            root = np.hypot(b, width)
            gradient = (slopes.T * share @ z).ravel() + l1 * b / root + l2 * b - barrier * width / (b - low)
            hessian = np.block(
                [[z.T * (share * curvature) @ z for curvature in row] for row in hessians.transpose(1, 2, 0)]
            )
            hessian += np.diag(
                l1 * width**2 / root**3 + l2 + barrier * width / (b - low) ** 2 + 1e-13 * hessian.diagonal() + 1e-18
            )
            step = -np.linalg.solve(hessian, gradient)
            return step, -gradient @ step

        b = np.where(is_floored, low + 0.01, 0)
        with np.errstate(all="ignore"):
            for width in 10.0 ** np.arange(0, -10, -1):
                for _ in range(150):
                    (step, decrement), here = newton_step(b, width), value(b, width)
                    lengths = (
                        t for t in 0.5 ** np.arange(50) if value(b + t * step, width) <= here - t * decrement / 4
                    )
                    if decrement < 1e-11 or (length := next(lengths, None)) is None:
                        break
                    b = b + length * step
        rows = b.reshape(classes, -1)
        return self.objective(rows[:, :-1] / spread, rows[:, -1] - rows[:, :-1] / spread @ centre)

    def fit(self, solver, is_wide=False, **settings):
        """The fit, its objective by the formulas here, and the passes over the data that it took."""
        x = np.pad(self.x, [(0, 0), (0, EMPTY_COLUMNS * is_wide)])
        data = CountedPasses(
            Block(
                Matrix.of(Sparse.of_scipy(csr_array(x)) if self.is_sparse or is_wide else Dense(np.asfortranarray(x))),
                self.y,
                self.weight,
            )
        )
        classes, width = {"multinomial": 3, "logistic": 2, "svm": 2}.get(self.loss, 0), x.shape[1]
        l1, l2 = self.reg * self.l1_share, self.reg * (1 - self.l1_share)
        if (self.loss, solver) == ("linear", "lbfgs"):  # Undo Spark's division of the L2 term.
            l2 *= np.sqrt(np.cov(self.y, aweights=self.weight))
        params = FitParams(
            self.loss.replace("multinomial", "logistic"),
            reg_param=l1 + l2,
            elastic_net_param=l1 and l1 / (l1 + l2),
            **SOLVERS[solver] | settings,
        )
        rules = SlotRules.plain(width)
        if np.isfinite(self.floors).any():
            floors = np.append(self.floors, np.full(EMPTY_COLUMNS * is_wide, -np.inf))
            rules = replace(rules, bounds=(floors, np.full(width, np.inf)))
        fit = Trainer(data, width, classes, params, Reporter(), rules).fit(params)
        return fit, self.objective(fit.coefficients[:, : self.x.shape[1]], fit.intercepts), data.passes


@dataclass
class CountedPasses:
    block: Block
    passes: int = 0

    def aggregate(self, function, *args):
        self.passes += 1
        return function(self.block, *args)


def sweep(count):
    outcomes = Counter()
    for case in map(Case.of, range(count)):
        optimum = case.optimum()
        for solver, is_wide in product(case.solvers, [False, True]):
            try:
                fit, value, _ = case.fit(solver, is_wide)
            except InputError:  # Fixed steps have diverged.
                outcomes[solver, "refused"] += 1
                continue
            # Fixed steps are given a looser tolerance, or few would stop.
            is_near = value - optimum <= (2e-2 if solver == "fixed steps" else 2e-3) * max(optimum, 1e-3)
            claim = "converged" if is_near else "falsely converged"
            outcomes[solver, claim if fit.stop.is_converged else "not converged"] += 1
    return outcomes


if __name__ == "__main__":
    for (solver, outcome), fits in sorted(sweep(int(sys.argv[1])).items()):
        print(f"{solver:12} {outcome:18} {fits}")
