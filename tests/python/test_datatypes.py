"""Counters, sets and maps, and Riak 1.4's counters."""


def bucket(cluster, node, kind):
    return cluster.clients[node].bucket_type(kind).bucket("b")


def test_a_counter_adds_up_both_sides_of_a_partition(cluster):
    cluster.step("partition", groups=[[1, 2], "rest"])
    for node, amount in ((1, 10), (5, -3)):
        counter = bucket(cluster, node, "counters").new("k")
        counter.increment(amount)
        assert counter.store().value == amount
    cluster.step("heal")
    cluster.step("wait", until="quiet")
    assert bucket(cluster, 3, "counters").get("k").value == 7


def test_an_add_wins_over_a_remove_that_did_not_see_it(cluster):
    first = bucket(cluster, 1, "sets").new("k")
    first.add("tea")
    first.add("rice")
    first.store()
    second = bucket(cluster, 2, "sets").new("k")
    second.add("tea")
    second.store()
    first.discard("tea")
    first.discard("rice")
    assert first.store().value == {"tea"}


def test_a_map_holds_every_kind_of_field(cluster):
    user = bucket(cluster, 1, "maps").new("ann")
    user.registers["name"].assign("Ann")
    user.counters["visits"].increment(2)
    user.flags["admin"].enable()
    user.maps["cart"].sets["items"].add("tea")
    user.store()
    user.flags["admin"].disable()
    del user.counters["visits"]
    user.store()
    assert bucket(cluster, 4, "maps").get("ann").value == {
        ("name", "register"): "Ann",
        ("admin", "flag"): False,
        ("cart", "map"): {("items", "set"): {"tea"}},
    }


def test_an_old_counter(cluster):
    carts = cluster.clients[1].bucket("carts")
    assert carts.get_counter("k") is None
    carts.update_counter("k", 5)
    assert carts.update_counter("k", -7, returnvalue=True) == -2
    assert carts.get_counter("k") == -2
