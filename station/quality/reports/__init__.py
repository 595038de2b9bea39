"""The one framework for reports: `document.py` holds the content, `formats.py` writes it, `charts.py` draws."""
