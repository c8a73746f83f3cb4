"""Each call's keywords, for editors and type checkers. `make keywords` writes this file from the flags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

import mlsgd
from mlsgd._data import Data, Location


class _EvaluateDrift(TypedDict, total=False):
    by: str | Sequence[str] | None
    max_each: str | Sequence[str] | Mapping[str, float] | None


class _PredictExport(TypedDict, total=False):
    keep_cols: str | Sequence[str] | None
    raw: bool | None
    no_offset: bool | None
    no_ids: bool | None


class _TrainEstimator(TypedDict, total=False):
    reg_param: float | None
    elastic_net_param: float | None
    auto: bool | None
    standard_errors: Literal["model", "robust"] | bool | None
    reference: str | Sequence[str] | Mapping[str, str] | None


class _TrainTune(TypedDict, total=False):
    initial_model: Location | mlsgd.Model | None
    validation: Data | None
    num_features: int | None


class _TrainTuneEstimator(TypedDict, total=False):
    tag: str | Sequence[str] | Mapping[str, str] | None
    algorithm: Literal["logistic", "linear", "svm", "poisson", "gamma", "tweedie", "quantile"] | None
    variance_power: float | None
    quantile: float | None
    solver: Literal["lbfgs", "l-bfgs", "sgd"] | None
    family: Literal["auto", "binomial", "multinomial"] | None
    max_iter: int | None
    tol: float | None
    fit_intercept: bool | None
    standardization: bool | None
    bound: str | Sequence[str] | Mapping[str, str] | None
    step_size: float | None
    mini_batch_fraction: float | None
    seed: int | None
    validation_fraction: float | None
    choose_threshold: str | None
    time_col: str | None
    group_col: str | None
    offset_col: str | None
    exposure_col: str | None
    id_cols: str | Sequence[str] | None
    feature_cols: str | Sequence[str] | None
    categorical_cols: str | Sequence[str] | None
    vector_col: str | None
    positive_label: str | float | None
    max_categories: int | None
    term: str | Sequence[str] | None
    max_words: int | None
    increasing: str | Sequence[str] | None
    decreasing: str | Sequence[str] | None
    penalty_factor: str | Sequence[str] | Mapping[str, float] | None
    standardize_levels: bool | None


class _TrainTuneEvaluate(TypedDict, total=False):
    champion: Location | mlsgd.Model | None
    min_gain: str | Sequence[str] | Mapping[str, float] | None


class _TrainTuneEvaluateDrift(TypedDict, total=False):
    overwrite: bool | None
    report: Location | None
    engine: Literal["local", "dask"] | None
    workers: int | None
    scheduler: str | None
    aggregation_depth: int | None


class _TrainTuneEvaluateDriftEstimator(TypedDict, total=False):
    max: str | Sequence[str] | Mapping[str, float] | None


class _TrainTuneEvaluateEstimator(TypedDict, total=False):
    class_weights: str | Sequence[str] | Mapping[str, float] | None
    min: str | Sequence[str] | Mapping[str, float] | None
    weight_col: str | None


class _TrainTunePredictEvaluateDrift(TypedDict, total=False):
    format: Literal["csv", "jsonl", "libsvm", "parquet"] | None
    encoding: str | None
    delimiter: str | None
    skip_rows: int | None
    header: bool | None
    index_base: int | None
    delta_version: int | None


class _TrainTunePredictEvaluateDriftEstimator(TypedDict, total=False):
    label_col: str | None
    drop_cols: str | Sequence[str] | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    null_value: str | float | Sequence[str | float] | None
    missing: Literal["mean", "error"] | None
    unseen: Literal["zero", "error"] | None
    threads: int | None
    memory_limit: str | int | None
    spill_dir: Location | None


class _TrainTunePredictEvaluateDriftExport(TypedDict, total=False):
    config: Location | None


class _TrainTunePredictEvaluateExportEstimator(TypedDict, total=False):
    threshold: float | None
    thresholds: float | Sequence[float] | None


class TrainKeywords(
    _TrainEstimator,
    _TrainTune,
    _TrainTuneEstimator,
    _TrainTuneEvaluate,
    _TrainTuneEvaluateDrift,
    _TrainTuneEvaluateDriftEstimator,
    _TrainTuneEvaluateEstimator,
    _TrainTunePredictEvaluateDrift,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDriftExport,
    _TrainTunePredictEvaluateExportEstimator,
    total=False,
):
    pass


class TuneKeywords(
    _TrainTune,
    _TrainTuneEstimator,
    _TrainTuneEvaluate,
    _TrainTuneEvaluateDrift,
    _TrainTuneEvaluateDriftEstimator,
    _TrainTuneEvaluateEstimator,
    _TrainTunePredictEvaluateDrift,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDriftExport,
    _TrainTunePredictEvaluateExportEstimator,
    total=False,
):
    reg_param: float | Sequence[float] | None
    elastic_net_param: float | Sequence[float] | None
    folds: int | None
    metric: str | None
    one_standard_error: bool | None


class PredictKeywords(
    _PredictExport,
    _TrainTunePredictEvaluateDrift,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDriftExport,
    _TrainTunePredictEvaluateExportEstimator,
    total=False,
):
    reasons: int | None
    contributions: bool | None
    top_k: int | None
    escape_formulas: bool | None


class EvaluateKeywords(
    _EvaluateDrift,
    _TrainTuneEvaluate,
    _TrainTuneEvaluateDrift,
    _TrainTuneEvaluateDriftEstimator,
    _TrainTuneEvaluateEstimator,
    _TrainTunePredictEvaluateDrift,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDriftExport,
    _TrainTunePredictEvaluateExportEstimator,
    total=False,
):
    deciles: bool | None
    curves: Location | None
    num_bins: int | None
    min_each: str | Sequence[str] | Mapping[str, float] | None


class DriftKeywords(
    _EvaluateDrift,
    _TrainTuneEvaluateDrift,
    _TrainTuneEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDrift,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateDriftExport,
    total=False,
):
    pass


class ExportKeywords(
    _PredictExport, _TrainTunePredictEvaluateDriftExport, _TrainTunePredictEvaluateExportEstimator, total=False
):
    dialect: Literal["duckdb", "postgres", "spark", "sqlite"] | None
    table: str | None


class EstimatorKeywords(
    _TrainEstimator,
    _TrainTuneEstimator,
    _TrainTuneEvaluateDriftEstimator,
    _TrainTuneEvaluateEstimator,
    _TrainTunePredictEvaluateDriftEstimator,
    _TrainTunePredictEvaluateExportEstimator,
    total=False,
):
    pass
