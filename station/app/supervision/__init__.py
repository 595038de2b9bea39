"""Running the line and the services in a process each, and restarting a process that dies or hangs."""
