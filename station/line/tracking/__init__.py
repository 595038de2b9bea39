"""The line's logic: the PLC handshake, the tracking of parts and the line's readiness. Nothing here does I/O."""
