import asyncio
import struct

import pytest

from station.config.plc_link import TcpServerConfig
from station.devices.plc.registers import STATION_SIZE
from station.domain.plc_interface import PlcBlock
from station.sim.plc.modbus_client import PlcModbusClient


@pytest.mark.parametrize("turns", range(5))
def test_a_cancellation_that_comes_with_the_reply_is_not_lost(turns):
    async def poll(port):
        client = PlcModbusClient(TcpServerConfig(link="tcp_server", port=port))
        try:
            for _ in range(20):
                await client.exchange(PlcBlock())
        finally:
            client.close()

    async def run():
        async def answer(reader, writer):
            while request := await reader.read(300):
                size = 2 * STATION_SIZE
                writer.write(request[:4] + struct.pack(">HBBB", size + 3, request[6], 23, size) + bytes(size))
                for _ in range(turns):
                    await asyncio.sleep(0)
                if request[1] == 1:
                    task.cancel()
            writer.close()

        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            task = asyncio.create_task(poll(server.sockets[0].getsockname()[1]))
            await asyncio.wait([task])
            return task.cancelled()

    assert asyncio.run(run())
