"""The commands that the running line takes from the PLC, the page, the command line and OPC UA."""
