"""How work tells the user about itself without printing."""


class Reporter:
    """Keeps notices and ignores progress. The command line subclasses it to show both."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.reader: str | None = None  # "compiled", "arrow" or "both", once rows have been read.
        self.formats: set[str] = set()  # Of the inputs that have been opened.

    def note_rows(self, rows: int, compiled: int) -> None:
        if rows:
            reader = {rows: "compiled", 0: "arrow"}.get(compiled, "both")
            self.reader = reader if self.reader in (None, reader) else "both"

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.show_warning(message)

    def show_warning(self, message: str) -> None:
        pass

    def progress(self, stage: str, done: float, total: float | None, detail: str = "") -> None:
        pass

    def finished(self, stage: str) -> None:
        """Mark the end of a stage, for timing."""
