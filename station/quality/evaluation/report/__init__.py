"""An evaluation for people: in words and tables, as a page with pictures, and as Markdown."""
