def test_both_sides_of_a_partition_survive(cluster):
    left, right = (cluster.clients[node].bucket("carts") for node in (1, 5))
    cluster.step("partition", groups=[[1, 2], "rest"])
    left.new("ann", ["tea"]).store()
    right.new("ann", ["rice"]).store()
    cluster.step("heal")
    cluster.step("wait", until="quiet")
    assert cluster.verdict("no-lost-updates") == "holds"

    cart = left.get("ann")
    assert sorted(sibling.data for sibling in cart.siblings) == [["rice"], ["tea"]]
