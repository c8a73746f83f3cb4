"""Processes that start at once, as copies of one that has loaded mlsgd and Dask. They can be signalled and killed."""

import gc
import multiprocessing.forkserver
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",  # A copy imports the main script again.
        "distributed",
        "pyarrow.dataset",
        "scipy.sparse",
        "mlsgd_cli.cli.main",
        "mlsgd_cli.engine.cluster",
        "mlsgd_cli.workflows.predict",
        "mlsgd_cli.workflows.stream",
        "mlsgd_cli.workflows.train",
    ]
)


def fork(function, *args, stdout=os.devnull):
    """Starts a process in this folder, with no stderr. It imports the function's module, so that should be light."""
    process = _CONTEXT.Process(target=_redirected, args=(stdout, function, *args), daemon=True)
    process.start()
    return process


def workers_as_forks():
    """A context in which the workers of a cluster that the command starts in this process are such copies too."""
    import dask

    multiprocessing.forkserver.ensure_running()  # Before Dask can choose other libraries to load.
    return dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})


def _redirected(stdout, function, *args):
    gc.freeze()  # A search for garbage would copy every page that the two processes share.
    os.dup2(os.open(stdout, os.O_WRONLY), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    function(*args)


def run_command(*args):
    from mlsgd_cli.cli.main import main

    sys.argv[1:] = map(str, args)
    main()


def signal_self_at_step(number, step, can_exchange, arguments):
    """Runs the command, which sends itself a signal just before that step among its changes to the file system."""
    from mlsgd_cli.io import atomic

    def count(event, args):
        nonlocal step
        if event in ("os.mkdir", "os.rename", "os.rmdir", "os.chmod") or (event == "open" and args[1] == "w"):
            step -= 1
            if step == 0:
                os.kill(os.getpid(), number)

    if not can_exchange:
        assert atomic._exchange
        atomic._exchange = lambda first, second: False
    sys.dont_write_bytecode = True
    sys.addaudithook(count)
    run_command(*arguments)
