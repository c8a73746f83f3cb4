"""How work tells the user about itself without printing."""


class Reporter:
    """Keeps notices and ignores progress. The command line subclasses it to show both."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.show_warning(message)

    def show_warning(self, message: str) -> None:
        pass

    def progress(self, stage: str, done: float, total: float | None, detail: str = "") -> None:
        pass

    def finished(self, stage: str) -> None:
        """Marks the end of a stage, for timing."""
