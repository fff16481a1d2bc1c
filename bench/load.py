"""The load under which real Riak was timed, against a `ringsim serve` of our own on loopback.

Half gets and half puts over 1,000 keys, on 20 connections spread over five nodes.
"""

import asyncio
import json
import random
import re
import struct
import subprocess
import time
from collections.abc import Awaitable, Callable

from measure import wait_for

CONNECTIONS = 20

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Exchange = Callable[[Stream, bytes, bytes | None], Awaitable[None]]


async def over_http(stream: Stream, key: bytes, value: bytes | None) -> None:
    reader, writer = stream
    start = b" /buckets/bench/keys/%s HTTP/1.1\r\nHost: localhost\r\n" % key
    if value is None:
        writer.write(b"GET%s\r\n" % start)
    else:
        headers = b"Content-Type: text/plain\r\nContent-Length: %d\r\n" % len(value)
        writer.write(b"PUT%s%s\r\n%s" % (start, headers, value))
    head = await reader.readuntil(b"\r\n\r\n")
    assert head[9:12] in (b"200", b"204", b"404"), head
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        await reader.readexactly(int(length[1]))


def field(number: int, data: bytes) -> bytes:
    head, length = bytearray([number << 3 | 2]), len(data)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + data


async def over_protocol_buffers(stream: Stream, key: bytes, value: bytes | None) -> None:
    reader, writer = stream
    code, body = 9, field(1, b"bench") + field(2, key)
    if value is not None:
        code, body = 11, body + field(4, field(1, value))
    writer.write(struct.pack(">IB", len(body) + 1, code) + body)
    reply = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
    assert reply[0] == code + 1, reply


PROTOCOLS: dict[str, tuple[str, Exchange]] = {
    "HTTP": ("http", over_http),
    "Protocol Buffers": ("pb", over_protocol_buffers),
}


async def client(number: int, address: str, exchange: Exchange, value: bytes, count: int) -> None:
    host, port = address.split(":")
    stream, draws = await asyncio.open_connection(host, port), random.Random(number)
    for _ in range(count):
        await exchange(stream, b"%d" % draws.randrange(1000), draws.choice([None, value]))
    stream[1].close()


def drive(ringsim: str, protocol: str, size: int, requests: int) -> tuple[float, float]:
    """The server's requests per CPU-second, and the seconds that it took to be ready."""
    began = time.monotonic()
    server = subprocess.Popen([ringsim, "serve", "--port=0", "--json"], stdout=subprocess.PIPE)
    assert server.stdout
    nodes = json.loads(server.stdout.readline())["nodes"]
    ready = time.monotonic() - began
    port, exchange = PROTOCOLS[protocol]

    async def clients() -> None:
        value, count = b"x" * size, requests // CONNECTIONS
        addresses = [nodes[n % len(nodes)][port] for n in range(CONNECTIONS)]
        await asyncio.gather(
            *(client(n, a, exchange, value, count) for n, a in enumerate(addresses))
        )

    try:
        asyncio.run(clients())
    finally:
        server.terminate()
    return requests / wait_for(server, began).cpu, ready
