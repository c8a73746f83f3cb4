"""From a `TrainingSet` to a judged model: cross-validation, the fit, its standard errors and its hold-out."""
