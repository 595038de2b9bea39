"""Simulates parts, cameras, lights and the PLC. It replaces only what lies below a driver."""
