"""What is fitted, and how."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

ClassWeights: TypeAlias = tuple[tuple[str, float], ...]
Bounds: TypeAlias = tuple[tuple[str, tuple[float | None, float | None]], ...]  # Features, and their coefficients' ends.


@dataclass(frozen=True)
class FitParams:
    """`families.checks` refuses what the algorithm cannot honour, and fills in its default solver."""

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
    variance_power: float = 1.5
    quantile: float = 0.5
    class_weights: ClassWeights = ()
    bound: Bounds = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "solver", self.solver and self.solver.replace("-", ""))

    def by_spark_name(self, own_settings: Collection[str] = ()) -> dict[str, Any]:
        """The settings after the seed concern few fits, and are left out while they have their defaults."""
        names = [field.name for field in fields(self)]
        seldom = names[names.index("seed") + 1 :]
        kept = (name for name in names if name not in seldom or getattr(self, name) != getattr(FitParams, name))
        return {_spark_name(name): getattr(self, name) for name in (*kept, *own_settings)}

    @classmethod
    def from_spark_names(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        return {field.name: _frozen(saved[key]) for field in fields(cls) if (key := _spark_name(field.name)) in saved}


def _frozen(saved: Any) -> Any:
    return tuple(map(_frozen, saved)) if isinstance(saved, list) else saved


def _spark_name(field: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), field)


@dataclass(frozen=True)
class Search:
    reg_param: tuple[float, ...] = ()  # Empty: a path worked out from the data.
    elastic_net_param: tuple[float, ...] = (0.0,)
    folds: int = 5
    metric: str | None = None
    one_standard_error: bool = False
