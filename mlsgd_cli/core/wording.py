"""Values as text for people."""


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that a terminal shows them and never obeys them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def shown(value: object, digits: int = 6) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))
