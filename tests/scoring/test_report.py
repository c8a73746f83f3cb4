"""The HTML report."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CHURN, HOLDOUT, LINEAR, SAMPLES, result, run, train, write_table

FLATS = SAMPLES / "flats.parquet"


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text())
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    ("arguments", "titles"),
    [
        (("train", *CHURN), ["ROC", "Calibration", "Confusion matrix", "Objective", "Contract=Monthly", "Notices"]),
        (("train", FLATS, "--label-col", "demand"), ["Confusion matrix", "weightedRecall", "medium"]),
        (("train", FLATS, "--label-col", "rent", *LINEAR), ["Residuals", "rmse"]),
        (("tune", *CHURN, "--folds", 2), ["Validation curve", "Coefficient path"]),
    ],
)
def test_each_kind_has_its_parts_and_needs_no_network(arguments, titles):
    run(*arguments, "-o", "model", "--report", "report.html")
    page = Page()
    assert [title for title in titles if title not in page.text] == []
    assert all(link.startswith("#") for link in page.links)


def test_a_failed_gate_and_the_metrics_come_first(churn_model):
    arguments = churn_model, HOLDOUT, "--min", "areaUnderROC=0.99", "--report", "report.html"
    area = result("evaluate", *arguments, code=3)["metrics"]["areaUnderROC"]
    text = Page().text
    assert text.index("Gate failed") < text.index(f"\n{area:.4g}\n") < text.index("Calibration")


def test_names_stay_text():
    hostile = "<script>alert(1)</script>"
    table = pd.DataFrame({hostile: ["$x$", r"$\frac{$"] * 20, "label": ["<img src=a>", "$y$"] * 20})
    table.to_csv("odd.csv", index=False)
    run("tune", "odd.csv", "-o", "model", "--folds", 2, "--report", "report.html")
    page = Page()
    assert not page.tags & {"script", "img"}
    assert f"{hostile}=$x$" in page.text
    assert "<img src=a>" in page.text


@pytest.mark.parametrize("algorithm", ["logistic", "linear"])
def test_the_page_is_small_and_does_not_grow_with_the_rows(algorithm):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(1_000_000, np.float32)
    table = pd.DataFrame({"x": x, "label": (rng.normal(x) > 0).astype(np.int8)})
    train(write_table(table[:100_000], "short.parquet"), "--algorithm", algorithm, "--max-iter", 2)
    run("evaluate", "model", "short.parquet", "--report", "short.html")
    run("evaluate", "model", write_table(table, "long.parquet"), "--report", "report.html")
    assert "1,000,000" in Page().text
    assert Path("report.html").stat().st_size < Path("short.html").stat().st_size + 10_000
    assert Path("report.html").stat().st_size < 1_000_000
