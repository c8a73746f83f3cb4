"""From training input to one `TrainingSet`: the survey of its columns, its splits and folds, and its blocks."""
