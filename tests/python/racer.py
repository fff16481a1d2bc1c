"""A client that sleeps for random real times between its requests, over a plain HTTP connection."""

import os
import random
import socket
import time

host, port = os.environ["RIAK_HTTP"].split(":")
if os.environ["RINGSIM_PHASE"] == "client":
    stream = socket.create_connection((host, int(port))).makefile("rwb")

    def send(method: str, body: bytes = b"") -> bytes:
        time.sleep(random.random() / 500)
        head = f"{method} /buckets/b/keys/k HTTP/1.1\r\nContent-Type: text/plain\r\n"
        stream.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        stream.flush()
        status, length = stream.readline().split()[1], 0
        while line := stream.readline().strip().lower():
            length = int(line.split()[1]) if line.startswith(b"content-length") else length
        reply = stream.read(length)
        return reply if status == b"200" else b""

    for _ in range(4):
        send("PUT", send("GET") + os.environ["RINGSIM_CLIENT"].encode())
    print(send("GET").decode())
