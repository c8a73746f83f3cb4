"""Input larger than --memory-limit."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import (
    CHURN,
    command,
    contents,
    file_size_limit,
    frame,
    make_data,
    peak_megabytes,
    refusal,
    run,
    train,
    wait_until,
    weights,
)

LIMIT = 200
SMALL = "--memory-limit", f"{LIMIT}MB", "--spill-dir", "spill"
FLAGS = "--reg-param", 0.01, "--max-iter", 2

pytestmark = pytest.mark.xdist_group("large files")


ROWS, COLUMNS = 5000, 30


def short_numbers():
    """Rows of numbers that are quick to parse, while the text of a large file would not fit beside the program."""
    x, y = make_data(rows=ROWS, columns=COLUMNS)
    return (x / x.std(axis=0)).round(1), y


def repeated(path, header, rows, copies):
    with Path(path).open("wb") as file:
        file.write(header.encode())
        file.writelines([rows.encode()] * copies)
    return path


def large_csv(path, copies, towns):
    rng = np.random.default_rng(0)
    town, tier = rng.choice([f"town {n}" for n in range(towns)], ROWS), rng.choice(["a", "b"], ROWS)
    table = frame(*short_numbers(), town=town, tier=tier)
    return repeated(path, ",".join(table) + "\n", table.to_csv(index=False, header=False), copies)


def large_libsvm(path, copies):
    rng = np.random.default_rng(0)
    lines = (
        f"{label} {' '.join(map('{}:{}'.format, np.sort(rng.choice(5000, COLUMNS, replace=False)) + 1, row))}\n"
        for row, label in zip(*short_numbers(), strict=True)
    )
    return repeated(path, "", "".join(lines), copies)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Files whose numbers alone take one and a half times the limit, at 8 bytes for a cell and 12 for an entry."""
    folder, copies_of_a_byte = tmp_path_factory.mktemp("large"), 3 * (LIMIT << 20) // 2 // (ROWS * COLUMNS)
    files = {
        "csv": large_csv(folder / "large.csv", copies_of_a_byte // 8, towns=12),
        "libsvm": large_libsvm(folder / "large.libsvm", copies_of_a_byte // 12),
    }
    yield files
    for path in files.values():
        path.unlink()


@pytest.fixture(autouse=True)
def spill_folder(in_empty_folder):
    Path("spill").mkdir()
    yield
    assert not list(Path("spill").iterdir())


@pytest.mark.parametrize("kind", ["libsvm", "csv"])
def test_more_than_the_limit_gives_the_same_model_within_the_limit(kind, large):
    assert peak_megabytes("train", large[kind], "-o", "spilled", *FLAGS, *SMALL) <= 1.2 * LIMIT
    run("train", large[kind], "-o", "model", *FLAGS, process=True)
    assert contents("spilled") == contents("model")
    assert peak_megabytes("predict", "model", large[kind], "--threads", 2) < 1.5 * LIMIT
    if kind == "csv":  # A pipe's length is unknown, so its sums merge in another order.
        with large[kind].open("rb") as stdin:
            assert peak_megabytes("train", "-", "-o", "piped", *FLAGS, *SMALL, stdin=stdin) <= 1.2 * LIMIT
        assert_allclose(weights("piped"), weights(), rtol=1e-6)


def test_formulas_folds_and_a_refit_give_the_same_model_from_disk(large):
    flags = *FLAGS, "--where", "x0 > -9", "--compute", "ratio = x1 / x2", "--folds", 2, "--validation-fraction", 0.1
    assert peak_megabytes("train", large["csv"], "-o", "spilled", *flags, "--refit", *SMALL) <= 1.3 * LIMIT
    run("train", large["csv"], "-o", "model", *flags, "--refit", process=True)
    assert contents("spilled") == contents("model")


def test_smooth_curves_keep_to_a_limit_that_holds_some_of_their_blocks(large):
    flags = "--term", "smooth(x1*, 4)", "--term", "smooth(x2*, 4)", "--memory-limit", "450MB", "--threads", 1
    assert peak_megabytes("train", large["csv"], "-o", "model", *FLAGS, *flags) <= 1.05 * 450


def test_a_search_too_large_for_the_limit_is_refused_before_it_is_made(monkeypatch):
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice([*"abcdefgh"], (2000, 5))])
    notes = [" ".join(row) for row in rng.choice(words, (2000, 8))]
    frame(np.empty((2000, 0)), np.arange(2000) % 50, note=notes).to_csv("notes.csv", index=False)
    monkeypatch.setattr("mlsgd_cli.auto.joint.Joint.fit_from_zero", lambda *_: pytest.fail("The words were fitted."))
    flags = "--auto", "--memory-limit", "400MB"
    assert "too small for the solver" in refusal("train", "notes.csv", "-o", "model", *flags, code=2)


def test_the_gram_matrix_of_many_levels_is_made_within_the_limit():
    data = large_csv("levels.csv", copies=30, towns=300)
    assert peak_megabytes("train", data, "-o", "model", *FLAGS, *SMALL) <= 1.2 * LIMIT


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc to see a file without a name")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_spill_file_is_private_and_nameless(number, large, start):
    process = start(command("train", large["csv"], "-o", "model", *SMALL), stderr=subprocess.DEVNULL)

    def spill_files():
        links = Path(f"/proc/{process.pid}/fd").iterdir()
        return [link for link in links if link.resolve().parent == Path("spill").resolve()]

    status = wait_until(spill_files)[0].stat()
    assert (status.st_nlink, status.st_mode & 0o077) == (0, 0)
    process.send_signal(number)
    assert process.wait() in (128 + number, -number)


def test_a_full_disk_leaves_the_old_model(large):
    train(*CHURN)
    old = contents("model")
    assert "--spill-dir" in refusal(
        "train", large["csv"], "-o", "model", "--overwrite", *SMALL, code=74, **file_size_limit(1 << 24)
    )
    assert contents("model") == old


def test_a_limit_too_small_for_the_solver_names_one_that_works():
    Path("wide.libsvm").write_text("0 1:1\n1 " + " ".join(f"{index}:1" for index in range(1, 300_000)))
    message = refusal("train", "wide.libsvm", "-o", "model", *SMALL, code=2)
    needed = message.split("--memory-limit ")[1].split()[0]
    assert peak_megabytes("train", "wide.libsvm", "-o", "model", "--memory-limit", needed) <= 1.2 * int(needed[:-2])


def test_a_wide_table_is_refused_a_small_limit_and_keeps_to_one_that_is_named():
    x = np.random.default_rng(0).normal(size=(2500, 3000))
    frame(x, (x[:, 0] > 0) * 1).to_parquet("wide.parquet")
    arguments = "train", "wide.parquet", "-o", "model", *FLAGS, "--memory-limit"
    needed = refusal(*arguments, "200MB", code=2).split("--memory-limit ")[1].split()[0]
    assert peak_megabytes(*arguments, needed) <= 1.2 * int(needed[:-2])
