"""Commands that need no hardware: the demo, rendered parts, the fault test and the timings."""
