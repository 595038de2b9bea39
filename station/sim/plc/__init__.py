"""Simulates the PLC: its function block, its Modbus connection, and a feeder of parts."""
