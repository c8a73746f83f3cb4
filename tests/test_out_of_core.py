"""Input larger than --memory-limit."""

import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import CHURN, command, contents, frame, make_data, peak_megabytes, refusal, run, train, wait_until, weights

LIMIT = 200
SMALL = "--memory-limit", f"{LIMIT}MB", "--spill-dir", "spill"
FLAGS = "--reg-param", 0.01, "--max-iter", 2

pytestmark = pytest.mark.xdist_group("large files")


def repeated(path, header, rows):
    with path.open("wb") as file:
        file.write(header.encode())
        file.writelines([rows.encode()] * (5 * (LIMIT << 20) // len(rows) + 1))
    return path


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    x, y = make_data(rows=5000, columns=30)
    x = (x / 7).round(12)  # Long numbers fill the file with fewer rows, which still take twice the limit.
    table = frame(x, y, town=rng.choice([f"town {n}" for n in range(300)], 5000), tier=rng.choice(["a", "b"], 5000))
    lines = (
        f"{label} {' '.join(map('{}:{}'.format, np.sort(rng.choice(5000, 30, replace=False)) + 1, row))}\n"
        for label, row in zip(y, x, strict=True)
    )
    files = {
        "csv": repeated(folder / "large.csv", ",".join(table) + "\n", table.to_csv(index=False, header=False)),
        "libsvm": repeated(folder / "large.libsvm", "", "".join(lines)),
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
def test_five_times_the_limit_gives_the_same_model_within_the_limit(kind, large):
    assert peak_megabytes("train", large[kind], "-o", "spilled", *FLAGS, *SMALL) <= 1.2 * LIMIT
    run("train", large[kind], "-o", "model", *FLAGS, process=True)
    assert contents("spilled") == contents("model")
    assert peak_megabytes("predict", "model", large[kind]) < 400
    if kind == "csv":  # A pipe's length is unknown, so its sums merge in another order.
        with large[kind].open("rb") as stdin:
            assert peak_megabytes("train", "-", "-o", "piped", *FLAGS, *SMALL, stdin=stdin) <= 1.2 * LIMIT
        assert_allclose(weights("piped"), weights(), rtol=1e-6)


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
    old, room = contents("model"), lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, 1 << 24))
    assert "--spill-dir" in refusal(
        "train", large["csv"], "-o", "model", "--overwrite", *SMALL, code=74, preexec_fn=room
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
