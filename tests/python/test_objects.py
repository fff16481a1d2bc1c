"""Keys, values, siblings, properties and listings."""

import pytest
from riak import RiakError


def test_a_value_keeps_its_metadata_and_is_deleted(cluster):
    bucket = cluster.clients[1].bucket("pictures")
    picture = bucket.new("a horse/1", encoded_data=bytes(range(256)), content_type="image/jpeg")
    picture.usermeta = {"owner": "ann"}
    picture.add_index("year_int", 1999).add_link(("people", "ann", "owner")).store()

    seen = cluster.clients[4].bucket("pictures").get("a horse/1")
    assert (seen.encoded_data, seen.content_type) == (bytes(range(256)), "image/jpeg")
    assert seen.usermeta == {"owner": "ann"}
    assert seen.indexes == {("year_int", 1999)}
    assert seen.links == [("people", "ann", "owner")]
    seen.delete()
    assert not bucket.get("a horse/1").exists


def test_the_node_makes_up_a_key(cluster):
    bucket = cluster.clients[1].bucket("b")
    assert bucket.get(bucket.new(data=7).store().key).data == 7


def test_if_none_match_keeps_the_first_value(cluster):
    bucket = cluster.clients[1].bucket("b")
    bucket.new("k", 1).store(if_none_match=True)
    with pytest.raises(RiakError):
        bucket.new("k", 2).store(if_none_match=True)
    assert bucket.get("k").data == 1


def test_a_write_with_the_context_of_siblings_resolves_them(cluster):
    bucket = cluster.clients[1].bucket("carts")
    for item in ("tea", "rice"):
        bucket.new("ann", [item]).store()
    cart = bucket.get("ann")
    items = sorted(item for sibling in cart.siblings for item in sibling.data)
    cart.siblings = cart.siblings[:1]
    cart.data = items
    cart.store()
    assert bucket.get("ann").data == ["rice", "tea"]


def test_without_siblings_a_partition_loses_an_update(cluster):
    cluster.clients[1].bucket("b").new("k", 0).store()
    copies = {node: cluster.clients[node].bucket("b").get("k") for node in (1, 5)}
    cluster.step("partition", groups=[[1, 2], "rest"])
    for node, copy in copies.items():
        copy.data = node
        copy.store()
    cluster.step("heal")
    cluster.step("wait", until="quiet")
    assert cluster.verdict("no-lost-updates") == "violated"
    assert cluster.clients[1].bucket("b").get("k").data == 5


@pytest.mark.parametrize(("silent", "error"), [(False, "pw_val_unsat|503"), (True, "timeout|503")])
def test_a_lone_node_has_no_quorum_of_primaries(cluster, silent, error):
    cluster.step("partition", groups=[[1], "rest"], silent=silent)
    with pytest.raises(RiakError, match=error):
        cluster.clients[1].bucket("b").new("k", 1).store(pw=2, timeout=5000)


def test_properties_are_set_and_reset(cluster):
    bucket = cluster.clients[1].bucket("b")
    wanted = {"n_val": 2, "r": "all", "pw": 1, "precommit": [{"name": "check"}]}
    bucket.set_properties(wanted)
    assert wanted.items() <= cluster.clients[2].bucket("b").get_properties().items()
    bucket.clear_properties()
    assert (bucket.n_val, bucket.r) == (3, "quorum")

    sets = cluster.clients[1].bucket_type("sets")
    sets.set_property("w", "one")
    assert (sets.datatype, sets.bucket("b").w) == ("set", "one")


def test_listings_and_preflists(cluster):
    client = cluster.clients[1]
    cluster.step("fill", bucket="b", count=250)
    keys = sorted(str(number) for number in range(1, 251))
    assert sorted(client.bucket("b").get_keys()) == keys
    assert sorted(key for chunk in client.bucket("b").stream_keys() for key in chunk) == keys
    assert [bucket.name for bucket in client.get_buckets()] == ["b"]
    assert [bucket.name for chunk in client.stream_buckets() for bucket in chunk] == ["b"]
    assert [it["primary"] for it in client.bucket("b").get_preflist("1")] == [True] * 3
