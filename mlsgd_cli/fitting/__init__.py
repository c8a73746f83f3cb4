"""From a `TrainingSet` to a judged model: the searches, the fit, its standard errors and its hold-out."""
