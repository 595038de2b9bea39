"""The threads of the running line. Each does one kind of slow work, and reports back with events."""
