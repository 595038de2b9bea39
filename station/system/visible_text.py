"""Showing text that came from outside, such as a file name or the text of a code."""


def printable(text: str) -> str:
    """Escape control characters, which could command a terminal, hide in a page, or reverse the text around them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
