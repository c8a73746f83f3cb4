import compileall
import gc
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from unittest.mock import patch

import pyarrow as pa
import pytest
import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be limited)
import threadpoolctl
from hypothesis import settings
from support import CHURN, ROOT, train

from mlsgd_cli.cli import process

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Threads and memory as in the command's own process.
_POOLS = threadpoolctl.ThreadpoolController()
_POOLS.limit(limits=1)
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # For the forks.
pa.set_memory_pool(pa.system_memory_pool())
if sys.platform == "linux":
    process._reuse_freed_memory()
# Each call of the Python library would search the hundreds of loaded libraries for BLAS again.
threadpoolctl.threadpool_limits = lambda limits=None, user_api=None: _POOLS.limit(limits=limits, user_api=user_api)

FIXTURES_THAT_CHOOSE_A_SERVER = {"score", "engine", "engine_flags"}


def pytest_configure(config):
    config.addinivalue_line("markers", "spark: needs Java and pyspark, so `make test` leaves it out")
    config.addinivalue_line("markers", "postgres: needs PostgreSQL's server, so `make test` leaves it out")
    if not hasattr(config, "workerinput"):
        # As an install does. Where Python may not write bytecode, each command would otherwise compile the source.
        for package in "mlsgd", "mlsgd_cli":
            compileall.compile_dir(ROOT / package, quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks each test with the servers that it needs, which it names as a fixture or as a fixture's parameter."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs = {*item.fixturenames}
        for name, value in parameters.items():
            if name in FIXTURES_THAT_CHOOSE_A_SERVER:
                needs.add(value.partition("-")[0])
        for server in needs & {"spark", "postgres"}:
            item.add_marker(server)
        if "cluster" in needs:  # These go to one of xdist's processes, so that the cluster starts once.
            item.add_marker(pytest.mark.xdist_group("cluster"))


def pytest_collection_finish():
    """Spares the garbage collector from searching the libraries, which are loaded by now, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def without_waiting_for_the_disk():
    """Only a power cut could show the difference."""
    with patch("os.fsync", lambda descriptor: None):
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def churn_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("churn") / "model"
    train(*CHURN, "--reg-param", 0.01, model=path)
    return path


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The run's one JVM. It does not follow the tests' changes of folder, so give it absolute paths."""
    if not ((shutil.which("java") and find_spec("pyspark")) or os.getenv("MLSGD_REQUIRE_SPARK")):
        pytest.skip("Spark needs Java and pyspark")
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # The JVM does not live long enough to repay its optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(scope="session")
def postgres():
    """The address of the run's one PostgreSQL server."""
    from engines import postgres_programs, postgres_server

    if not (programs := postgres_programs()):
        (pytest.fail if os.getenv("MLSGD_REQUIRE_POSTGRES") else pytest.skip)("PostgreSQL's initdb is not installed")
    with postgres_server(programs) as address:
        yield address


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The run's shared Dask cluster of two workers. `*cluster.flags` sends a command there."""
    from cluster import Cluster

    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.add_workers(2)
        yield running


@pytest.fixture(params=["local", "cluster"])
def engine_flags(request):
    """The flags that run a command here, and then those that send it to the cluster."""
    return request.getfixturevalue("cluster").flags if request.param == "cluster" else ()


@pytest.fixture
def start():
    """Like Popen, for processes that must not outlive the test."""
    started = []

    def launch(arguments, **options):
        started.append(subprocess.Popen(arguments, **options))
        return started[-1]

    yield launch
    for child in started:
        child.kill()
        child.wait()
