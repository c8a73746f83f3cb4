"""The scripts that users of other tools would write. Each runs as a process and imports only what it uses."""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np


def _table(path):
    """polars is the fastest reader that the peers' users have."""
    import polars as pl

    table = pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path)
    return table.drop("label"), table["label"].to_numpy()


def read(path):
    if path.endswith(".libsvm"):
        from sklearn.datasets import load_svmlight_file

        return load_svmlight_file(path, zero_based=False)
    table, labels = _table(path)
    return table.to_numpy(), labels


def _coded(column):
    encoded = column.to_arrow().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def read_one_hot(path):
    """Also the features' names, as mlsgd gives them."""
    from scipy.sparse import csr_matrix

    table, labels = _table(path)
    slots, values, names = np.empty(table.shape, np.int32), np.ones(table.shape), []
    for place, column in enumerate(table):
        slots[:, place] = len(names)
        if column.dtype.is_numeric():
            values[:, place] = column.to_numpy()
            names.append(column.name)
        else:
            codes, levels = _coded(column)
            slots[:, place] += codes
            names.extend(f"{column.name}={level}" for level in levels)
    starts = np.arange(0, slots.size + 1, table.width, dtype=np.int32)
    return csr_matrix((values.ravel(), slots.ravel(), starts)), labels, names


def _fit_standardised(estimator, x, y, output):
    centre, spread = x.mean(axis=0), x.std(axis=0, ddof=1)
    x = x - centre
    x /= spread
    estimator.fit(x, y)
    coefficients = np.atleast_2d(estimator.coef_) / spread
    np.save(output, np.column_stack([coefficients, estimator.intercept_ - coefficients @ centre]))


def glum(path, output, strength, l1_share, tol):
    from glum import GeneralizedLinearRegressor

    estimator = GeneralizedLinearRegressor(family="binomial", alpha=strength, l1_ratio=l1_share, gradient_tol=tol)
    _fit_standardised(estimator, *read(path), output)


def glum_poisson(path, output, strength, l1_share, tol):
    import pandas as pd
    from glum import GeneralizedLinearRegressor

    table, labels = _table(path)
    columns = {c.name: c.to_numpy() if c.dtype.is_numeric() else pd.Categorical.from_codes(*_coded(c)) for c in table}
    estimator = GeneralizedLinearRegressor(family="poisson", alpha=strength, l1_ratio=l1_share, gradient_tol=tol)
    estimator.fit(pd.DataFrame(columns), labels)
    np.save(output, [[*estimator.coef_, estimator.intercept_]])


def snap_ml(path, output, strength, l1_share, tol):
    from snapml import LogisticRegression

    x, y, _ = read_one_hot(path)
    estimator = LogisticRegression(regularizer=strength * len(y), fit_intercept=True, tol=tol, n_jobs=os.cpu_count())
    estimator.fit(x, y)
    np.save(output, np.append(estimator.coef_, estimator.intercept_)[None])


def sklearn_lbfgs(path, output, strength, l1_share, tol):
    from sklearn.linear_model import LogisticRegression

    x, y = read(path)
    _fit_standardised(
        LogisticRegression(C=1 / strength / len(y), l1_ratio=l1_share, tol=tol, max_iter=2000), x, y, output
    )


def sklearn_cholesky(path, output, strength, *_):
    from sklearn.linear_model import Ridge

    x, y = read(path)
    estimator = Ridge(strength * len(y), solver="cholesky").fit(x, y)
    np.save(output, [[*estimator.coef_, estimator.intercept_]])


def spark(path, output, strength, l1_share, algorithm):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml import classification, feature, regression
    from pyspark.sql import SparkSession

    settings = {"spark.master": "local[*]", "spark.ui.enabled": False, "spark.driver.memory": "6g"}
    reader, is_table = SparkSession.builder.config(map=settings).getOrCreate().read, not path.endswith(".libsvm")
    if path.endswith(".csv"):  # Inferring the types would cost a pass.
        names = reader.csv(path, header=True).columns
        reader = reader.option("header", True).schema(", ".join(f"{name} double" for name in names))
    rows = reader.load(path, path.rpartition(".")[2])
    if is_table:
        rows = feature.VectorAssembler(inputCols=rows.drop("label").columns, outputCol="features").transform(rows)
    kind = regression.LinearRegression if algorithm == "linear" else classification.LogisticRegression
    model = kind(regParam=strength, elasticNetParam=l1_share, fitIntercept=is_table, standardization=is_table).fit(rows)
    if algorithm == "linear":
        np.save(output, [[*model.coefficients.toArray(), model.intercept]])
    else:
        np.save(output, np.column_stack([model.coefficientMatrix.toArray(), model.interceptVector.toArray()]))


def glum_path(path, output, strengths, l1_share, folds, tol):
    from glum import GeneralizedLinearRegressorCV

    estimator = GeneralizedLinearRegressorCV(
        family="binomial", alphas=np.array(strengths), l1_ratio=l1_share, cv=folds, gradient_tol=tol, n_jobs=-1
    )
    _fit_standardised(estimator, *read(path), output)


def sklearn_path(path, output, strengths, l1_share, folds, tol):
    from sklearn.linear_model import LogisticRegressionCV

    x, y = read(path)
    costs = 1 / np.array(strengths) / (len(y) * (1 - 1 / folds))
    estimator = LogisticRegressionCV(
        Cs=costs, l1_ratios=[l1_share], cv=folds, solver="saga", scoring="neg_log_loss", tol=tol, n_jobs=-1
    )
    _fit_standardised(estimator, x, y, output)


def sklearn_predict(path, output, saved):
    """`saved` is a pickled estimator or pipeline."""
    import pandas as pd

    estimator = pickle.loads(Path(saved).read_bytes())
    rows = read(path)[0] if path.endswith(".libsvm") else pd.read_csv(path, engine="pyarrow").drop(columns="label")
    probability = estimator.predict_proba(rows)[:, 1]
    scores = pd.DataFrame({"prediction": (probability > 0.5).astype(int), "probability": probability})
    scores.to_csv(output, index=False)


def _fit_and_print_objective(x, y, strength):
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    fitted = LogisticRegression(C=1 / strength / len(y), tol=1e-5, max_iter=1000).fit(x, y)
    print(log_loss(y, fitted.predict_proba(x)) + strength / 2 * (fitted.coef_**2).sum())


def sklearn_splines(path, strength, crosses):
    import pandas as pd
    from scipy import sparse
    from sklearn.preprocessing import SplineTransformer

    table = pd.read_csv(path, engine="pyarrow")
    y, hats = table.pop("label"), SplineTransformer(8, 1, knots="quantile", sparse_output=True)
    curves = {name: sparse.csr_array(hats.fit_transform(table[[name]])) for name in table}
    products = [curves[a][:, [knot]].multiply(curves[b]) for a, b in crosses for knot in range(8)]
    _fit_and_print_objective(sparse.hstack([*curves.values(), *products], format="csr"), y, strength)


def sklearn_hashing(path, strength, crosses):
    import pandas as pd
    from scipy import sparse
    from sklearn.feature_extraction import FeatureHasher

    table = pd.read_csv(path, engine="pyarrow")
    y, hasher = table.pop("label"), FeatureHasher(2**18, input_type="string", alternate_sign=False)
    columns = [*(table[name] for name in table), *(table[a] + ":" + table[b] for a, b in crosses)]
    x = sparse.hstack([hasher.transform(zip(column.tolist())) for column in columns], format="csr")
    _fit_and_print_objective(x[:, np.flatnonzero(x.getnnz(axis=0))], y, strength)


def sklearn_text(path, strength, _):
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer

    table = pd.read_csv(path, engine="pyarrow")
    x = TfidfVectorizer(ngram_range=(1, 2), max_features=100_000).fit_transform(table.message)
    _fit_and_print_objective(x, table.label, strength)


def for_trees(table):
    """The features, with text as categories, and the labels."""
    labels = table.pop("label")
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")), labels


def lightgbm(path, out, classifies):
    """Up to 2,000 rounds at a rate of 0.05, which stop after 50 without gain on 15% of the rows."""
    import lightgbm as lgb
    import pandas as pd

    (x, y), classes = for_trees(pd.read_parquet(path)), None
    settings = {"learning_rate": 0.05, "early_stopping_round": 50, "verbose": -1, "num_threads": os.cpu_count()}
    if classifies:
        y, classes = pd.factorize(y, sort=True)
        settings |= (
            {"objective": "multiclass", "num_class": len(classes)} if len(classes) > 2 else {"objective": "binary"}
        )
    stops = np.random.default_rng(0).random(len(y)) < 0.15
    learning = lgb.Dataset(x[~stops], y[~stops])
    model = lgb.train(settings, learning, 2000, [learning.create_valid(x[stops], y[stops])])
    Path(out).write_bytes(pickle.dumps((model, classes)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*json.loads(sys.argv[2]))
