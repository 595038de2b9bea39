"""The PLC link over Modbus: as server or client, over TCP or RTU.

pymodbus encodes the messages. The connections are made here, because its own hide why they fail, take a late RTU
reply for the next request's, answer other units' frames, and let abandoned connections lock the PLC out.
"""
