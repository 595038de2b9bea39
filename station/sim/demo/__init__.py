"""Runs `station demo`: an ordinary station with emulated cameras, fed by a simulated PLC."""
