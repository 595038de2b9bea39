"""Implements the PLC link over Modbus, as server or client, over TCP or RTU.

pymodbus only encodes the messages. Its own connections are not used, because they hide why they fail, take a late RTU
reply for the next request's, answer other units' frames, and let abandoned connections lock the PLC out.
"""
