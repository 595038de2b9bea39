"""The tools, which inspect a region image. Each kind of tool is one file."""
