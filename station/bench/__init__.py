"""Times a simulated line from the trigger to the PLC, for `station bench`."""
