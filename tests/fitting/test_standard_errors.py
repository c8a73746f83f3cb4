"""--standard-errors, against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support import LINEAR, SAMPLES, config_of, refusal, result, run, train, write_csv, write_table

import mlsgd

LOG = sm.families.links.Log()
FAMILIES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
}


def made_up(algorithm, rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.integers(1990, 2020, rows), "town": rng.choice([*"abbbcd"], rows)})
    table = table.assign(o=rng.normal(0, 0.3, rows), w=rng.integers(1, 4, rows))
    mean = np.exp(0.03 * (table.year - 2005) + 0.5 * (table.town == "a") + table.o)
    counts = rng.poisson(mean)
    labels = {"logistic": (counts > 0) * 1, "gamma": rng.gamma(2, mean), "tweedie": rng.gamma(2 * counts, 9)}
    return table.assign(label=labels.get(algorithm, counts))


def inferred(table, algorithm, *flags):
    table.to_csv("data.csv", index=False)
    warnings = train("data.csv", "--algorithm", algorithm, "--standard-errors", *flags)["warnings"]
    return mlsgd.load("model").standard_errors, result("inspect", "model")["inference"], " ".join(warnings)


def design(table, *left_out, constant=True):
    x = pd.get_dummies(table.drop(columns=["label", "o", "w"]), prefix_sep="=", dtype=float).drop(columns=[*left_out])
    return x.assign(**{"(intercept)": 1.0}) if constant else x


def assert_agree(rows, peer):
    rows = rows.loc[peer.params.index]
    assert_allclose(rows.coefficient, peer.params, rtol=1e-4, atol=1e-7)
    assert_allclose(rows.error, peer.bse, rtol=1e-4)
    assert_allclose(rows.p, peer.pvalues, rtol=1e-2, atol=1e-12)
    assert_allclose(rows[["95% low", "95% high"]], peer.conf_int(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("algorithm", "family"), FAMILIES.items())
def test_errors_tests_and_deviances_with_weights_and_an_offset(algorithm, family):
    table, is_fixed = made_up(algorithm), algorithm in ("logistic", "poisson")
    rows, found, said = inferred(table, algorithm, "--weight-col", "w", "--offset-col", "o")
    model = sm.GLM(table.label, design(table, "town=b"), family, offset=table.o, var_weights=table.w)
    peer = model.fit(scale=1.0 if is_fixed else "X2", tol=1e-13, use_t=not is_fixed)
    assert_agree(rows, peer)
    assert (found["references"], found["aliased"], said) == (["town=b"], [], "")
    assert_allclose([found["dispersion"], found["deviance"]], [peer.scale, peer.deviance], rtol=1e-5)
    constant = sm.GLM(table.label, np.ones(len(table)), family, offset=table.o, var_weights=table.w).fit(tol=1e-13)
    assert found["nullDeviance"] == pytest.approx(constant.deviance)


@pytest.mark.parametrize("algorithm", FAMILIES)
def test_the_aic_counts_a_dispersion_that_was_estimated(algorithm):
    table = made_up(algorithm)
    aic = inferred(table, algorithm, "--drop-cols", "o,w")[1]["aic"]
    if algorithm == "tweedie":
        assert aic is None
        return
    peer = sm.GLM(table.label, design(table, "town=b"), FAMILIES[algorithm]).fit()
    is_estimated = algorithm in ("linear", "gamma")
    scale = peer.deviance / len(table) if is_estimated else 1.0
    assert aic == pytest.approx(2 * (5 + is_estimated - peer.family.loglike(table.label, peer.mu, scale=scale)))


@pytest.mark.parametrize("algorithm", ["linear", "logistic", "poisson"])
def test_the_sandwich_a_chosen_reference_and_a_cluster(algorithm, cluster):
    table = made_up(algorithm)
    rows, _, _ = inferred(table, algorithm, "robust", "--drop-cols", "o,w", "--reference", "town=d", *cluster.flags)
    model = sm.GLM(table.label, design(table, "town=d"), FAMILIES[algorithm])
    assert_allclose(rows.error.dropna(), (peer := model.fit(cov_type="HC0")).bse[rows.error.dropna().index], rtol=1e-4)
    assert (rows.coefficient["town=d"], rows.note["town=d"]) == (0, "reference")
    if algorithm == "poisson":
        assert rows["rate ratio"]["town=a"] == pytest.approx(np.exp(peer.params["town=a"]), rel=1e-5)


def test_without_an_intercept_the_first_column_keeps_every_level():
    table = made_up("poisson")
    rows, found, _ = inferred(table, "poisson", "--drop-cols", "o,w", "--no-fit-intercept")
    assert_agree(rows, sm.GLM(table.label, design(table, constant=False), FAMILIES["poisson"]).fit())
    assert (found["references"], found["interceptStandardErrors"]) == ([], [None])


def test_later_duplicates_are_named_and_a_cross_follows_the_reference():
    table = made_up("poisson")
    table = table.assign(months=table.year * 12, code=table.town.str.upper(), one=1)
    rows, found, said = inferred(table, "poisson", "--drop-cols", "o,w", "--term", "year:town")
    assert found["aliased"] == ["months", "code=A", "code=C", "code=D", "one"]
    assert found["references"] == ["town=b", "code=B", "year:town=b"]
    assert "'months'" in said
    x = design(table.drop(columns=["months", "code", "one"]), "town=b")
    x = x.assign(**{f"year:town={town}": x.year * x[f"town={town}"] for town in "acd"})
    assert_agree(rows, sm.GLM(table.label, x, FAMILIES["poisson"]).fit())


def test_a_wide_table_finds_a_duplicate_far_from_its_source():
    x = np.random.default_rng(0).normal(size=(400, 300))
    x[:, 290] = x[:, 3] - 2 * x[:, 150]
    train(write_csv(x, x[:, 0] + np.sin(np.arange(400))), *LINEAR, "--standard-errors")
    assert result("inspect", "model")["inference"]["aliased"] == ["x290"]


def test_a_huge_cell_in_two_columns_makes_no_duplicates():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = (x[:, 0] + x[:, 1] + np.random.default_rng(1).logistic(size=300) > 0) * 1
    x[0], y[0] = 1e7, 1
    train(write_csv(x, y), "--standard-errors")
    assert_allclose(mlsgd.load("model").standard_errors.error, sm.Logit(y[1:], sm.add_constant(x[1:])).fit().bse, 1e-3)


@pytest.mark.parametrize("algorithm", ["logistic", "poisson", "tweedie"])
@pytest.mark.parametrize("rows", [2, 60])
def test_a_level_without_events_gets_a_warning_and_no_p_value(algorithm, rows):
    table = made_up(algorithm)
    table.loc[: rows - 1, ["town", "label"]] = "quiet", 0
    found, saved, said = inferred(table, algorithm, "--drop-cols", "o,w")
    assert saved["separated"] == ["town=quiet"]
    assert "'town=quiet'" in said
    assert found.p.isna().sum() == 2  # It, and the reference.


def test_complete_separation_leaves_no_p_value():
    x = np.linspace(-1, 3, 50)[:, None]
    train(write_csv(x, (x[:, 0] > 0) * 1), "--standard-errors")
    assert result("inspect", "model")["inference"]["pValues"] == [[None]]


def test_inspect_and_the_report_show_the_table_and_the_settings_replay():
    inferred(made_up("logistic"), "logistic", "--reference", "town=c", "--report", "report.html")
    assert all("odds ratio" in text for text in (run("inspect", "model").stdout, Path("report.html").read_text()))
    train("data.csv", "--config", config_of(), model="again")
    assert result("inspect", "again")["inference"] == result("inspect", "model")["inference"]
    arguments = "train", "data.csv", "-o", "other", "--standard-errors", "--reference", "town=x"
    assert "Its levels are 'a'" in refusal(*arguments, code=2)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("train --reg-param 0.1", "Drop --reg-param"),
        ("train --increasing x", "bounds"),
        ("train --auto", "Drop --auto"),
        ("train --algorithm quantile", "likelihood"),
        ("train --family multinomial", "many classes"),
        ("tune", "no penalty"),
        ("stream", "train only"),
    ],
)
def test_what_cannot_work_is_refused_before_reading(arguments, said):
    assert said in refusal(*arguments.split(), "absent.csv", "-o", "model", "--standard-errors", code=2)


@pytest.mark.parametrize(("algorithm", "kind"), [("poisson", "model"), ("poisson", "robust"), ("linear", "model")])
def test_the_wald_test_of_each_term_is_statsmodels(algorithm, kind):
    import statsmodels.formula.api as smf

    policies = pd.read_csv(SAMPLES / "policies.csv").assign(twice=lambda rows: 2 * rows.power)
    flags = "--label-col", "claims", "--feature-cols", "area,power,twice,age", "--term", "bins(age, [25, 70])"
    train(write_table(policies), *flags, "--algorithm", algorithm, "--standard-errors", kind)
    family = sm.families.Poisson() if algorithm == "poisson" else sm.families.Gaussian()
    policies["age"] = np.digitize(policies.age, [25, 70]).astype(str)
    truth = smf.glm("claims ~ area + power + age", policies, family=family).fit(
        cov_type="HC0" if kind == "robust" else "nonrobust"
    )
    wanted = truth.wald_test_terms(scalar=True).table
    found = {test.pop("term"): test for test in result("inspect", "model")["inference"]["terms"]}
    for term, name in {"area": "area", "power": "power", "bins(age, [25, 70])": "age"}.items():
        row = wanted.loc[name]
        assert found[term] == pytest.approx(
            {"chiSquare": row.statistic, "degreesOfFreedom": row.df_constraint, "pValue": row.pvalue}, rel=1e-5
        )
    assert found["twice"] == {"chiSquare": None, "degreesOfFreedom": 0, "pValue": None}
