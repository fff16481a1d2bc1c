#!/usr/bin/env python3
"""Measures `ringsim serve` over HTTP: time until ready, requests per CPU-second, and peak memory.

usage: bench/serve_http.py RINGSIM [REQUESTS [CONNECTIONS]]

The load is half gets and half puts of 100 bytes, on 1,000 keys, spread over five nodes.
"""

import json
import os
import random
import re
import selectors
import socket
import subprocess
import sys
import time

LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def request(draws: random.Random) -> bytes:
    start = b"/buckets/bench/keys/%d HTTP/1.1\r\nHost: localhost\r\n" % draws.randrange(1000)
    if draws.random() < 0.5:
        return b"GET " + start + b"\r\n"
    headers = b"Content-Type: text/plain\r\nContent-Length: 100\r\n\r\n"
    return b"PUT " + start + headers + draws.randbytes(100)


def is_whole(reply: bytes) -> bool:
    head, blank, body = reply.partition(b"\r\n\r\n")
    length = LENGTH.search(head)
    return bool(blank) and len(body) >= (int(length[1]) if length else 0)


def load(addresses: list[str], requests: int, connections: int) -> None:
    draws, selector = random.Random(1), selectors.DefaultSelector()
    links = []
    for number in range(connections):
        host, port = addresses[number % len(addresses)].split(":")
        links.append(socket.create_connection((host, int(port))))
        selector.register(links[-1], selectors.EVENT_READ, number)
        links[-1].sendall(request(draws))
    replies, answered = [b""] * connections, 0
    while answered < requests:
        for ready, _ in selector.select():
            number = ready.data
            received = links[number].recv(65536)
            if not received:
                sys.exit("the server closed a connection")
            replies[number] += received
            if is_whole(replies[number]):
                if replies[number][9:12] not in (b"200", b"204", b"404"):
                    sys.exit(f"unexpected reply: {replies[number]!r}")
                replies[number], answered = b"", answered + 1
                links[number].sendall(request(draws))


def main(ringsim: str, requests: str = "200000", connections: str = "20") -> None:
    began = time.perf_counter()
    command = [ringsim, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            nodes = json.loads(server.stdout.readline())["nodes"]
            print(f"ready after {1000 * (time.perf_counter() - began):.1f} ms")
            load([node["http"] for node in nodes], int(requests), int(connections))
        finally:
            server.terminate()
        usage = os.wait4(server.pid, 0)[2]
    print(f"{int(requests) / (usage.ru_utime + usage.ru_stime):,.0f} requests per CPU-second")
    print(f"{usage.ru_maxrss / (1 << 20 if sys.platform == 'darwin' else 1 << 10):.0f} MiB at most")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
