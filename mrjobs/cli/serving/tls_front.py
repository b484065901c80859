"""TLS for the embedded broker, whose build has none: decrypts, and relays to it on loopback."""

import asyncio
import socket
from contextlib import closing, suppress
from urllib.parse import urlsplit

from mrjobs.errors import UsageError
from mrjobs.limits import KB
from mrjobs.runner import tls
from mrjobs.site import settings


def serve(listener: socket.socket) -> None:
    context = tls.server_context()
    if context is None:
        raise UsageError("broker-tls needs MRJOBS_TLS_CERT and MRJOBS_TLS_KEY")
    broker = urlsplit(settings.REDIS_URL)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Without probes, a node that vanished would hold its connections for ever.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        with closing(writer), suppress(OSError):
            from_broker, to_broker = await asyncio.open_connection(broker.hostname, broker.port)
            await asyncio.gather(_copy(reader, to_broker), _copy(from_broker, writer))

    async def run() -> None:
        server = await asyncio.start_server(relay, sock=listener, ssl=context)
        await server.serve_forever()

    asyncio.run(run())


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(64 * KB):
            writer.write(chunk)
            await writer.drain()
