"""The commands that the running line takes from the PLC, the page, the command line and OPC UA.

`table.py` lists them. Each is a request class, and its `handle` method does the work.
"""
