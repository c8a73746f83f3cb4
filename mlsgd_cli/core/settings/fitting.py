"""What is fitted, and how."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from mlsgd_cli.core.errors import UsageError


@dataclass(frozen=True)
class FitParams:
    algorithm: str = "logistic"
    solver: str | None = None
    family: str = "auto"
    reg_param: float = 0.0
    elastic_net_param: float = 0.0
    max_iter: int = 100
    tol: float = 1e-6
    fit_intercept: bool = True
    standardization: bool = True
    step_size: float | None = None
    mini_batch_fraction: float = 1.0
    seed: int = 42

    def __post_init__(self) -> None:
        default = "lbfgs" if self.algorithm == "logistic" else "sgd"
        object.__setattr__(self, "solver", (self.solver or default).replace("-", ""))
        if self.solver == "lbfgs" and self.algorithm == "svm":
            raise UsageError("The hinge loss is not smooth, so --algorithm svm needs --solver sgd.")
        if self.solver == "lbfgs" and (self.step_size is not None or self.mini_batch_fraction != 1):
            raise UsageError("--step-size and --mini-batch-fraction apply to --solver sgd only.")
        if self.family != "auto" and self.algorithm != "logistic":
            raise UsageError("--family applies to --algorithm logistic only.")
        if self.family == "multinomial" and self.solver == "sgd":
            raise UsageError("--family multinomial needs --solver lbfgs.")

    @property
    def classifies(self) -> bool:
        return self.algorithm != "linear"

    def by_spark_name(self) -> dict[str, Any]:
        return {_spark_name(name): value for name, value in asdict(self).items()}

    @classmethod
    def from_spark_names(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        return {field.name: saved[key] for field in fields(cls) if (key := _spark_name(field.name)) in saved}


def _spark_name(field: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), field)


@dataclass(frozen=True)
class Search:
    reg_param: tuple[float, ...] = ()  # Empty: a path worked out from the data.
    elastic_net_param: tuple[float, ...] = (0.0,)
    folds: int = 5
    metric: str | None = None
    one_standard_error: bool = False
