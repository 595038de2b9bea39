"""The acceptance test: real stations under a storm of faults, judged from the PLC's side."""
