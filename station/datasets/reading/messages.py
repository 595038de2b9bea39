"""Collects the problems and notes that come up while a folder is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_MOST_NAMES, _LONGEST_NAME = 20, 60


@dataclass
class ReadingMessages:
    """Collects messages. `notes` maps a sentence to the files that it is true of, and `names` maps one to names."""

    problems: list[str] = field(default_factory=list)
    notes: dict[str, list[Path]] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)

    def note(self, text: str, file: Path) -> None:
        self.notes.setdefault(text, []).append(file)

    def name(self, text: str, names: Iterable[str]) -> None:
        self.names.setdefault(text, set()).update(names)

    def all_notes(self) -> list[str]:
        return [
            *(about_files(text, list(dict.fromkeys(files))) for text, files in self.notes.items()),
            *(f"{text}: {list_names(names)}" for text, names in self.names.items() if names),
            *self.sentences,
        ]


def about_files(text: str, files: Sequence[Path]) -> str:
    return f"{text} ({len(files):,} {'files' if files[1:] else 'file'}): {list_files(files)}"


def list_files(files: Sequence[Path]) -> str:
    return f"{files[0]} and {len(files) - 1:,} more" if files[1:] else str(files[0])


def list_names(names: Iterable[str]) -> str:
    ordered = sorted(names)
    shown = ", ".join(name[:_LONGEST_NAME] for name in ordered[:_MOST_NAMES])
    return f"{shown} and {len(ordered) - _MOST_NAMES:,} more" if ordered[_MOST_NAMES:] else shown
