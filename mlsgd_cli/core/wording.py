"""Values as text for people."""


def printable(text: str) -> str:
    """Control characters in a user's text are shown, never obeyed."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def shown(value: object, digits: int = 6) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))
