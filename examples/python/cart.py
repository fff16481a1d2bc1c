"""Customers add items to a cart that they share, with Basho's client (`pip install riak`).

Seed 1 loses an item, and with `--fixed` none does:

    ringsim run cart.toml --seed 1 -- python3 cart.py
    ringsim explore cart.toml --seeds 20 -- python3 cart.py --fixed
"""

import collections.abc
import os
import random
import sys
from typing import Any

# Basho's client predates Python 3.7. Restore what it needs before it is imported.
for name in ("Iterable", "Mapping", "Sequence", "Set", "Sized"):
    setattr(collections, name, getattr(collections.abc, name))
namedtuple = collections.namedtuple
vars(collections)["namedtuple"] = lambda *args, verbose=False, **keys: namedtuple(*args, **keys)

from riak import RiakClient, RiakError

host, port = os.environ["RIAK_PB"].split(":")
riak = RiakClient(protocol="pbc", host=host, pb_port=int(port))
carts, receipts = riak.bucket("carts"), riak.bucket("receipts")


def first_sibling(cart: Any) -> list[str]:
    """The bug: the context covers every sibling, so a put also replaces those that are ignored."""
    return list(cart.siblings[0].data) if cart.siblings else []


def all_siblings(cart: Any) -> list[str]:
    return sorted({item for sibling in cart.siblings for item in sibling.data})


def add(item: str) -> None:
    cart = carts.get("family")
    items = all_siblings(cart) if "--fixed" in sys.argv else first_sibling(cart)
    merged = carts.new("family", [*items, item])
    merged.vclock = cart.vclock
    merged.store()
    receipts.new(item, "added").store()


def shop(customer: str) -> None:
    random.seed(f"{os.environ['RINGSIM_SEED']} {customer}")
    for turn in range(1, 6):
        riak.bucket("ringsim-sleep").get(f"{random.randrange(10_000)}ms")
        try:
            add(f"item-{customer}-{turn}")
        except RiakError as error:
            print(f"turn {turn}: {error}")


def check() -> None:
    lost = set(receipts.get_keys()) - set(all_siblings(carts.get("family", r="all")))
    if lost:
        sys.exit(f"added, and not in the cart: {', '.join(sorted(lost))}")


if os.environ["RINGSIM_PHASE"] == "client":
    shop(os.environ["RINGSIM_CLIENT"])
elif os.environ["RINGSIM_PHASE"] == "check":
    check()
