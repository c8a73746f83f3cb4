"""The fixed cost of a batch, saving included, and whether memory stays flat."""

from itertools import islice

from support import command

from benchmarks.measure import show, timed

_ROWS = 10


def cost_of_a_batch(bench):
    most = max(round(10_000 * bench.workloads.scale), 10)
    with bench.workloads.get("dense.csv").open() as file:
        header, *lines = islice(file, most * _ROWS + 1)
    rows = []
    for batches in most // 10, most:
        piped, folder = bench.scratch / f"{batches}.csv", bench.scratch / str(batches)
        piped.write_text(header + "".join(lines[: batches * _ROWS]))
        folder.mkdir()
        for number in range(batches):
            (folder / f"{number:05}.csv").write_text(header + "".join(lines[number * _ROWS : (number + 1) * _ROWS]))
        sources = {"a pipe": ("-", "--batch-rows", _ROWS), "a folder": (folder, "--settle-seconds", 0)}
        for name, source in sources.items():
            stream = command("stream", *source, "-o", bench.model, "--overwrite", "--reg-param", 0.01, "--json")
            with piped.open() as stdin:
                run = timed(stream, stdin)
            done = len(run.output.splitlines())
            rows.append([name, f"{done:,}", f"{1000 * run.seconds / done:.1f}", f"{run.megabytes:.0f}"])
    show(f"stream, {_ROWS} rows a batch (one run)", ["Source", "Batches", "ms a batch", "Peak MB"], sorted(rows))
