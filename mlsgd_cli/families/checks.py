"""Refusing the settings that a family cannot honour, before any data is read."""

from dataclasses import replace

from mlsgd_cli.core import SettingError, flag
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.registry import ALGORITHMS, family_of
from mlsgd_cli.settings.columns import Offset
from mlsgd_cli.settings.fitting import ClassWeights, FitParams
from mlsgd_cli.settings.jobs import StreamJob, TrainJob

NO_ORDER = f"{flag('increasing')} and {flag('decreasing')} need two classes or a number: many classes have no order."


def checked_job(job: TrainJob) -> TrainJob:
    params = _checked_params(job.params)
    family = family_of(params)
    family.check_rule(job.rule)
    if not family.classifies and (job.columns.positive_label or job.hold_out.choose_threshold):
        raise SettingError(
            f"{flag('positive-label')} and {flag('choose-threshold')} apply to classifiers, not to {family.algorithm} "
            "regression."
        )
    if family.is_multinomial and (job.columns.increasing or job.columns.decreasing):
        raise SettingError(NO_ORDER)
    check_class_weights(params.class_weights, family)
    check_offset(job.columns.offset, family)
    check_inference(job, family)
    return replace(job, params=params)


def check_inference(job: TrainJob, family: Family) -> None:
    if not job.standard_errors:
        return
    params, columns = job.params, job.columns
    if family.has_free_dispersion is None:
        lacking = "a model of many classes" if family.is_multinomial else flag("algorithm", family.algorithm)
        raise SettingError(
            f"There are no {flag('standard-errors')} for {lacking}: they need a likelihood with one margin."
        )
    bounds = params.bound or columns.increasing or columns.decreasing
    obstacles = {
        flag("reg-param"): params.reg_param,
        flag("auto"): job.auto,
        f"{flag('bound')}, {flag('increasing')} and {flag('decreasing')}": bounds,
        flag("step-size"): params.step_size,
    }
    if given := [named for named, value in obstacles.items() if value]:
        raise SettingError(f"{flag('standard-errors')} hold at the optimum without penalty or bounds. Drop {given[0]}.")


def check_class_weights(class_weights: ClassWeights, family: Family) -> None:
    if class_weights and not family.classifies:
        raise SettingError(
            f"{flag('class-weights')} applies to classifiers. For {family.algorithm}, there is {flag('weight-col')}."
        )


def check_offset(offset: Offset | None, family: Family) -> None:
    if offset and family.is_multinomial:
        raise SettingError(
            f"{offset.flag} needs two classes or a number: many classes have no one margin to add it to."
        )
    if offset and offset.is_exposure and family.link.name != "log":
        raise SettingError(
            f"{flag('exposure-col')} needs a log link, and {family.algorithm} has none. There is {flag('offset-col')}."
        )


def check_stream(job: StreamJob) -> None:
    train = checked_job(job.train)
    if job.classes and (len(job.classes) != 2 or not family_of(train.params).classifies):
        raise SettingError(f"{flag('classes')} takes the two labels of a classifier, such as no,yes.")


def _checked_params(params: FitParams) -> FitParams:
    family = family_of(params)
    solver = params.solver or family.solvers[0]
    for algorithm in ALGORITHMS:
        for name in family_of(FitParams(algorithm)).own_settings:
            if name not in family.own_settings and getattr(params, name) != getattr(FitParams, name):
                raise SettingError(f"{flag(name.replace('_', '-'))} applies to {flag('algorithm', algorithm)} only.")
    if solver not in family.solvers and family.is_multinomial:
        raise SettingError(f"{flag('family', 'multinomial')} needs {flag('solver', 'lbfgs')}.")
    if solver not in family.solvers:
        raise SettingError(
            f"Its loss is not smooth, so {flag('algorithm', family.algorithm)} needs {flag('solver', 'sgd')}."
        )
    if solver == "lbfgs" and (params.step_size is not None or params.mini_batch_fraction != 1):
        raise SettingError(
            f"{flag('step-size')} and {flag('mini-batch-fraction')} apply to {flag('solver', 'sgd')} only."
        )
    return replace(params, solver=solver)
