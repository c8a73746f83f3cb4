"""Refusing the settings that a family cannot honour, before any data is read."""

from dataclasses import replace

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.settings.columns import Offset
from mlsgd_cli.settings.fitting import ClassWeights, FitParams
from mlsgd_cli.settings.jobs import StreamJob, TrainJob

NO_ORDER = "--increasing and --decreasing need two classes or a number: many classes have no order."


def settled(job: TrainJob) -> TrainJob:
    """The job, checked, with its family's defaults filled in."""
    params = _settled_params(job.params)
    family = family_of(params)
    family.check_rule(job.rule)
    if not family.classifies and (job.columns.positive_label or job.hold_out.choose_threshold):
        raise UsageError(
            f"--positive-label and --choose-threshold apply to classifiers, not to {family.algorithm} regression."
        )
    if family.is_multinomial and (job.columns.increasing or job.columns.decreasing):
        raise UsageError(NO_ORDER)
    check_class_weights(params.class_weights, family)
    check_offset(job.columns.offset, family)
    check_inference(job, family)
    return replace(job, params=params)


def check_inference(job: TrainJob, family: Family) -> None:
    if not job.standard_errors:
        return
    params, columns = job.params, job.columns
    if family.has_free_dispersion is None:
        lacking = "a model of many classes" if family.is_multinomial else f"--algorithm {family.algorithm}"
        raise UsageError(f"There are no --standard-errors for {lacking}: they need a likelihood with one margin.")
    obstacles = {
        "--reg-param": params.reg_param,
        "--auto": job.auto,
        "--bound, --increasing and --decreasing": params.bound or columns.increasing or columns.decreasing,
        "--step-size": params.step_size,
    }
    if given := [flag for flag, value in obstacles.items() if value]:
        raise UsageError(f"--standard-errors hold at the optimum without penalty or bounds. Drop {given[0]}.")


def check_class_weights(class_weights: ClassWeights, family: Family) -> None:
    if class_weights and not family.classifies:
        raise UsageError(f"--class-weights applies to classifiers. For {family.algorithm}, there is --weight-col.")


def check_offset(offset: Offset | None, family: Family) -> None:
    if offset and family.is_multinomial:
        raise UsageError(f"{offset.flag} needs two classes or a number: many classes have no one margin to add it to.")
    if offset and offset.is_exposure and family.link.name != "log":
        raise UsageError(f"--exposure-col needs a log link, and {family.algorithm} has none. There is --offset-col.")


def check_stream(job: StreamJob) -> None:
    train = settled(job.train)
    if job.classes and (len(job.classes) != 2 or not family_of(train.params).classifies):
        raise UsageError("--classes takes the two labels of a classifier, such as no,yes.")


def _settled_params(params: FitParams) -> FitParams:
    family = family_of(params)
    solver = params.solver or family.solvers[0]
    for algorithm in ALGORITHMS:
        for name in family_of(FitParams(algorithm)).own_settings:
            if name not in family.own_settings and getattr(params, name) != getattr(FitParams, name):
                raise UsageError(f"--{name.replace('_', '-')} applies to --algorithm {algorithm} only.")
    if solver not in family.solvers and family.is_multinomial:
        raise UsageError("--family multinomial needs --solver lbfgs.")
    if solver not in family.solvers:
        raise UsageError(f"Its loss is not smooth, so --algorithm {family.algorithm} needs --solver sgd.")
    if solver == "lbfgs" and (params.step_size is not None or params.mini_batch_fraction != 1):
        raise UsageError("--step-size and --mini-batch-fraction apply to --solver sgd only.")
    return replace(params, solver=solver)
