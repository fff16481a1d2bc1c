import collections.abc
import json
import subprocess
from pathlib import Path

import pytest
import requests

# Basho's client predates Python 3.7. Restore what it needs before it is imported.
for name in ("Iterable", "Mapping", "Sequence", "Set", "Sized"):
    setattr(collections, name, getattr(collections.abc, name))
namedtuple = collections.namedtuple
collections.namedtuple = lambda *args, verbose=False, **keys: namedtuple(*args, **keys)

from riak import RiakClient


class Cluster:
    def __init__(self, ready, protocol):
        self.control = f"http://{ready['control']}"
        self.clients = {}
        for number, node in enumerate(ready["nodes"], 1):
            ports = {f"{kind}_port": int(node[kind].split(":")[1]) for kind in ("http", "pb")}
            self.clients[number] = RiakClient(protocol=protocol, host="127.0.0.1", **ports)

    def step(self, do, **keys):
        reply = requests.post(f"{self.control}/steps", json={"do": do, **keys})
        assert reply.ok, reply.text
        return reply.json()

    def verdict(self, check):
        return requests.get(f"{self.control}/checks").json()["checks"][check]["verdict"]


@pytest.fixture(params=["pbc", "http"])
def cluster(request):
    scenario = Path(__file__).with_name("cluster.toml")
    command = ["ringsim", "serve", scenario, "--port", "0", "--json", "--clock", "manual"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            cluster = Cluster(json.loads(server.stdout.readline()), request.param)
            yield cluster
            for client in cluster.clients.values():
                client.close()
        finally:
            server.terminate()
