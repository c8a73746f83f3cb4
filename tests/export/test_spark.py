"""Against real Spark: its answers, its saves in mlsgd, and mlsgd's saves in it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyspark.ml import Pipeline, PipelineModel, classification, evaluation, feature, regression, tuning
from pyspark.ml.linalg import Vectors
from pyspark.mllib import classification as old_classification
from pyspark.mllib import regression as old_regression
from pyspark.mllib.evaluation import BinaryClassificationMetrics
from support import (
    LINEAR,
    PROMPTLY,
    SAMPLES,
    TIGHT,
    fit,
    make_data,
    predictions,
    refusal,
    result,
    run,
    train,
    weights,
    write_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
RAW_STEPS = "--solver", "sgd", "--no-fit-intercept", "--no-standardization", "--max-iter", 12, "--tol", 0.001


def here(name):
    """The JVM does not follow the tests' changes of folder."""
    return str(Path(name).resolve())


def vector_table(spark, x, y, w=None):
    rows = zip(map(float, y), map(Vectors.dense, x), map(float, np.ones(len(y)) if w is None else w), strict=True)
    spark.createDataFrame(list(rows), ["label", "features", "w"]).write.parquet(here("table"))
    return spark.read.parquet(here("table"))


def column(table, name):
    return np.array([row[0] for row in table.select(name).collect()])


def standardised(kind):
    x, y = make_data(kind, rows=150)
    return (x - x.mean(axis=0)) / x.std(axis=0), y


def labelled_points(spark, x, y):
    return spark.sparkContext.parallelize(list(map(old_regression.LabeledPoint, y, x)), 1).cache()


@pytest.mark.parametrize("kind", ["binary", "multiclass", "linear"])
def test_lbfgs_reaches_sparks_optimum_and_reads_its_save(kind, spark):
    x, y = make_data(kind)
    table = vector_table(spark, x, y, np.random.default_rng(0).uniform(0.2, 2, len(y)))
    settings = {"regParam": 0.05, "elasticNetParam": 0.4, "weightCol": "w", "tol": 1e-13, "maxIter": 500}
    is_linear = kind == "linear"
    estimator = regression.LinearRegression(solver="l-bfgs") if is_linear else classification.LogisticRegression()
    theirs = estimator.setParams(**settings).fit(table)
    theirs.save(here("theirs"))
    flags = "--algorithm", "linear" if is_linear else "logistic", "--solver", "lbfgs", "--weight-col", "w"
    report = train("table", *flags, "--reg-param", 0.05, "--elastic-net-param", 0.4, *TIGHT)
    assert report["objective"] == pytest.approx(theirs.summary.objectiveHistory[-1], rel=1e-9)
    assert_allclose(weights(), weights("theirs"), rtol=1e-3, atol=1e-6)
    assert_allclose(predictions("table", model="theirs").prediction, column(theirs.transform(table), "prediction"))


@pytest.mark.parametrize(
    ("algorithm", "trainer", "updater"),
    [
        ("linear", old_regression.LinearRegressionWithSGD, None),
        ("linear", old_regression.LinearRegressionWithSGD, "l1"),
        ("logistic", old_classification.LogisticRegressionWithSGD, "l2"),
        ("svm", old_classification.SVMWithSGD, "l1"),
    ],
)
def test_a_step_size_gives_mllibs_weights_and_its_save_is_read(algorithm, trainer, updater, spark):
    x, y = standardised("linear" if algorithm == "linear" else "binary")
    reg = 0.05 if updater else 0.0
    theirs = trainer.train(labelled_points(spark, x, y), 12, 0.4, regParam=reg, regType=updater)
    theirs.save(spark.sparkContext, here("theirs"))
    flags = "--algorithm", algorithm, "--reg-param", reg, "--elastic-net-param", int(updater == "l1")
    assert_allclose(fit(write_csv(x, y), *RAW_STEPS, "--step-size", 0.4, *flags)[0, :-1], theirs.weights, atol=1e-12)
    assert_allclose(predictions("data.csv", model="theirs").prediction, [theirs.predict(row) for row in x])


def test_a_stream_with_a_step_size_has_mllibs_weights_after_every_batch(spark):
    (x, y), current = standardised("linear"), np.zeros(5)
    for number, rows in enumerate(np.split(np.arange(150), 3)):
        points = labelled_points(spark, x[rows], y[rows])
        current = old_regression.LinearRegressionWithSGD.train(points, 12, 0.1, initialWeights=current).weights
        batch = write_csv(x[rows], y[rows], f"{number}.csv")
        run("stream", batch, "-o", "model", *LINEAR, *RAW_STEPS, "--step-size", 0.1, *PROMPTLY)
        assert_allclose(weights()[0, :-1], current, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "flags", "loader"),
    [
        ("binary", ("--threshold", 0.3), classification.LogisticRegressionModel),
        ("binary", ("--family", "multinomial", "--threshold", 0.3), classification.LogisticRegressionModel),
        ("multiclass", ("--reg-param", 0.15, "--elastic-net-param", 1), classification.LogisticRegressionModel),
        ("multiclass", ("--thresholds", "1,2,1,0.5"), classification.LogisticRegressionModel),
        ("binary", ("--algorithm", "svm", "--threshold", 0.5), classification.LinearSVCModel),
        ("linear", (*LINEAR, "--reg-param", 3, "--elastic-net-param", 1), regression.LinearRegressionModel),
    ],
)
def test_spark_loads_each_kind_of_model_and_scores_as_we_do(kind, flags, loader, spark):
    x, y = make_data(kind, columns=9)
    train(write_csv(x, y), *flags)
    theirs, ours = loader.load(here("model")).transform(vector_table(spark, x, y)), predictions("data.csv")
    assert_allclose(ours.pop("prediction"), column(theirs, "prediction"))
    if "probability" in theirs.columns:
        assert_allclose(ours, column(theirs, "probability")[:, -ours.shape[1] :], atol=1e-12)


@pytest.mark.parametrize("bins", [0, 20])
def test_areas_equal_sparks(bins, spark):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"probability": rng.random(300).round(2), "label": rng.integers(0, 2, 300) * 1.0})
    table.to_csv("scores.csv", index=False)
    java = spark.sparkContext._jvm.org.apache.spark.mllib.evaluation.BinaryClassificationMetrics
    pairs = BinaryClassificationMetrics(spark.sparkContext.parallelize(table.to_numpy().tolist(), 1))._java_model
    theirs = java(pairs.scoreAndLabels(), bins)
    ours = result("evaluate", "--scores", "scores.csv", "--num-bins", bins)["metrics"]
    assert [ours["areaUnderROC"], ours["areaUnderPR"]] == pytest.approx([theirs.areaUnderROC(), theirs.areaUnderPR()])


def test_a_spark_pipeline_scores_the_raw_table(spark):
    table = spark.read.csv(str(SAMPLES / "churn.csv"), header=True, inferSchema=True)
    stages = [
        feature.StringIndexer(inputCol="Churn", outputCol="label"),
        feature.StringIndexer(inputCols=["Contract", "Payment"], outputCols=["c", "p"], handleInvalid="keep"),
        feature.OneHotEncoder(inputCols=["c", "p"], outputCols=["c_hot", "p_hot"]),
        feature.Imputer(inputCol="TotalCharges", outputCol="total", strategy="median"),
        feature.VectorAssembler(inputCols=["c_hot", "Tenure", "total", "p_hot"], outputCol="assembled"),
        feature.StandardScaler(inputCol="assembled", outputCol="features", withMean=True),
        classification.LogisticRegression(regParam=0.01),
        feature.IndexToString(inputCol="prediction", outputCol="word", labels=["No", "Yes"]),
    ]
    fitted = Pipeline(stages=stages).fit(table)
    fitted.save(here("model"))
    ours, theirs = predictions(SAMPLES / "churn.csv"), fitted.transform(table)
    assert_allclose(ours.probability, column(theirs, "probability")[:, 1], atol=1e-12)
    assert (ours.prediction == column(theirs, "word")).all()
    assert "Contract=Monthly" in result("inspect", "model")["featureNames"]

    PipelineModel([feature.Binarizer(inputCol="a", outputCol="b"), *fitted.stages]).save(here("other"))
    assert "Binarizer" in refusal("inspect", "other")


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("label", ["Churn", "Internet", "Tenure"])
def test_an_exported_pipeline_scores_the_raw_table_as_predict_does(label, typed, spark):
    names = {"Region": "home.region", "MonthlyCharges": "per month ($)", "Contract": "it's `odd`"}
    table = pd.read_csv(SAMPLES / "churn.csv", dtype=str, keep_default_na=False).rename(columns=names)
    table.loc[::9, "Payment"], table.loc[::11, "home.region"], table.loc[::13, "SupportCalls"] = "", " North ", "-1"
    table[:1800].to_csv("old.csv", index=False)
    table.loc[::5, "home.region"], table.loc[::7, ["it's `odd`", "Paperless", "per month ($)"]] = "Atlantis", ""
    table[1800:].to_csv("new.csv", index=False)
    flags = "--label-col", label, "--id-cols", "customerID", "--reg-param", 0.01, "--null-value", -1
    train("old.csv", *flags, "--algorithm", "linear" if label == "Tenure" else "logistic")
    run("export", "model", "-o", "pipeline")

    ours = predictions("new.csv")
    assert ours.equals(predictions("new.csv", model="pipeline"))
    raw = spark.read.csv(here("new.csv"), header=True, inferSchema=typed)
    theirs = PipelineModel.load(here("pipeline")).transform(raw)
    if label == "Tenure":
        assert_allclose(ours.prediction, column(theirs, "prediction"))
    else:
        assert (ours.prediction.fillna("None") == column(theirs, "predictedLabel")).all()
        shares = ours.filter(like="probability")
        assert_allclose(shares, column(theirs, "probability")[:, -shares.shape[1] :], atol=1e-12)


def test_an_exported_libsvm_model_scores_sparks_libsvm_table(spark):
    train(data := SAMPLES / "spam.libsvm", "--reg-param", 0.01)
    run("export", "model", "-o", "pipeline")
    theirs = PipelineModel.load(here("pipeline")).transform(spark.read.format("libsvm").load(str(data)))
    assert_allclose(predictions(data).probability, column(theirs, "probability")[:, 1], atol=1e-12)


def with_offsets(spark, y):
    x, offset = standardised("linear")[0] / 8, np.random.default_rng(0).uniform(0.8, 1, 150)
    rows = zip(map(float, y(x)), map(Vectors.dense, x), offset.tolist(), strict=True)
    spark.createDataFrame(list(rows), ["label", "features", "o"]).write.parquet(here("table"))
    return spark.read.parquet(here("table"))


def amounts(x):
    return np.random.default_rng(0).gamma(9, np.exp(x[:, 0] + 1) / 9).round() + 1


@pytest.mark.parametrize(
    "params", [{"family": "poisson"}, {"family": "gamma", "link": "log"}, {"family": "tweedie", "variancePower": 1.5}]
)
def test_a_log_link_fit_is_sparks_and_spark_loads_it(params, spark):
    table, params = with_offsets(spark, amounts), params | ({"linkPower": 0.0} if "variancePower" in params else {})
    theirs = regression.GeneralizedLinearRegression(offsetCol="o", tol=1e-10, **params).fit(table)
    train("table", "--algorithm", params["family"], "--offset-col", "o", "--standard-errors")
    found, ours = result("inspect", "model")["inference"], predictions("table").prediction
    errors = found["standardErrors"][0] + found["interceptStandardErrors"]
    assert_allclose(errors, theirs.summary.coefficientStandardErrors, rtol=1e-4)
    assert_allclose(ours, column(theirs.transform(table), "prediction"), rtol=1e-5)
    loaded = regression.GeneralizedLinearRegressionModel.load(here("model"))
    assert_allclose(ours, column(loaded.transform(table), "prediction"), rtol=1e-12)


def test_sparks_glms_of_every_link_are_scored(spark):
    table = with_offsets(spark, lambda x: np.clip(amounts(x) / 12, 0.05, 0.95))
    links = {"gaussian": ["log"], "binomial": ["logit", "probit", "cloglog"], "poisson": ["sqrt"], "gamma": ["inverse"]}
    others = [{"family": "tweedie", "variancePower": 1.2}]
    for params in [{"family": family, "link": link} for family in links for link in links[family]] + others:
        theirs = regression.GeneralizedLinearRegression(offsetCol="o", maxIter=1, **params).fit(table)
        theirs.write().overwrite().save(here("model"))
        assert_allclose(predictions("table").prediction, column(theirs.transform(table), "prediction"), rtol=1e-12)


def test_a_search_opens_as_its_best_pipeline_with_imputed_integers_and_indexed_doubles(spark):
    rng = np.random.default_rng(0)
    counts = pd.array(np.where(rng.random(60) < 0.2, None, rng.integers(0, 4, 60)), "Int64")
    rows = pd.DataFrame({"count": counts, "code": rng.choice([1e7, 2.0, 0.5], 60), "label": rng.normal(size=60)})
    rows.to_parquet("rows.parquet")
    stages = [
        feature.Imputer(inputCol="count", outputCol="filled"),
        feature.StringIndexer(inputCol="code", outputCol="index"),
        feature.VectorAssembler(inputCols=["filled", "index"], outputCol="features"),
        regression.LinearRegression(),
    ]
    table, judge = spark.read.parquet(here("rows.parquet")), evaluation.RegressionEvaluator()
    fitted = tuning.TrainValidationSplit(estimator=Pipeline(stages=stages), estimatorParamMaps=[{}], evaluator=judge)
    (fitted := fitted.fit(table)).save(here("model"))
    assert_allclose(predictions("rows.parquet").prediction, column(fitted.transform(table), "prediction"))
