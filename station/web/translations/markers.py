"""gettext's usual markers, for English that stands in a table and is translated only when it is shown."""

CONTEXT_SEPARATOR = "\x04"


def N_(message: str) -> str:
    """Mark a message for extraction into the catalogue."""
    return message


def NC_(context: str, message: str) -> str:
    """Mark a message whose English has another meaning elsewhere, so that it gets a translation of its own."""
    return f"{context}{CONTEXT_SEPARATOR}{message}"
