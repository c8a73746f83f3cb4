"""The types of each call's keywords. Building the package lists them in `_keywords.pyi`, which editors read instead."""

from typing import TypedDict


class _Unlisted(TypedDict):
    pass


TrainKeywords = _Unlisted
TuneKeywords = _Unlisted
PredictKeywords = _Unlisted
EvaluateKeywords = _Unlisted
DriftKeywords = _Unlisted
EffectsKeywords = _Unlisted
ExportKeywords = _Unlisted
EstimatorKeywords = _Unlisted
