"""Runs `station prove`: injects faults into real stations, and checks every part from the PLC's side."""
