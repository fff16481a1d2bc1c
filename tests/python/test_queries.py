"""Secondary indexes, MapReduce and search."""

import pytest
from riak import RiakError, RiakMapReduce

NUMBERS = [str(number) for number in range(1, 101)]


@pytest.fixture
def bucket(cluster):
    cluster.step("fill", bucket="numbers", count=100, index="n_int")
    return cluster.clients[2].bucket("numbers")


def test_index_queries(bucket):
    assert list(bucket.get_index("n_int", 7)) == ["7"]
    assert sorted(bucket.get_index("n_int", 0, 200), key=int) == NUMBERS
    assert sorted(bucket.get_index("n_int", 3, 4, return_terms=True)) == [(3, "3"), (4, "4")]


def test_index_pages(bucket):
    pages = [list(page) for page in bucket.paginate_index("n_int", 0, 200, max_results=30)]
    assert pages == [NUMBERS[start : start + 30] for start in range(0, 100, 30)]


def test_index_streams(bucket):
    keys = [key for chunk in bucket.stream_index("n_int", 0, 200) for key in chunk]
    assert sorted(keys, key=int) == NUMBERS
    page = bucket.stream_index("n_int", 0, 200, max_results=60)
    assert [key for chunk in page for key in chunk] == NUMBERS[:60]
    assert [key for chunk in page.next_page() for key in chunk] == NUMBERS[60:]


def test_later_pages_miss_keys_that_are_deleted_meanwhile(bucket):
    keys = []
    for page in bucket.paginate_index("n_int", 0, 200, max_results=10):
        keys += list(page)
        if len(keys) == 50:
            for key in ("67", "15", "86"):
                bucket.delete(key, w="all", dw="all")
    assert set(NUMBERS) - set(keys) == {"67", "86"}


def job(bucket):
    return RiakMapReduce(bucket._client).index("numbers", "n_int", 1, 100)


def test_a_job_runs_and_streams(bucket):
    number = "function(object) { return [parseInt(object.key)]; }"
    assert job(bucket).map(number).reduce("Riak.reduceSum").run() == [5050]
    parts = list(job(bucket).map(number).stream())
    assert {phase for phase, _ in parts} == {0}
    assert sorted(item for _, data in parts for item in data) == list(range(1, 101))


def test_a_job_that_throws_is_an_error(bucket):
    with pytest.raises(RiakError, match="no good"):
        job(bucket).map("function() { throw 'no good'; }").run()
    assert bucket.get("1").exists


def test_the_client_recognises_that_erlang_source_is_refused(bucket):
    with pytest.raises(RiakError, match="May have tried erlang strfun"):
        job(bucket).map("fun(_, _, _) -> [] end.", {"language": "erlang"}).run()


def test_search(cluster):
    client = cluster.clients[1]
    client.create_search_schema("copy", client.get_search_schema("_yz_default")["content"])
    client.create_search_index("people", "copy")
    assert client.list_search_indexes() == [{"name": "people", "schema": "copy", "n_val": 3}]
    bucket = client.bucket("people")
    bucket.set_property("search_index", "people")
    for name, age in {"ann": 31, "bob": 45, "cy": 12}.items():
        bucket.new(name, {"name_s": name, "age_i": age, "motto_de": f"{age} Äpfel"}).store()
    assert bucket.search("*:*")["num_found"] == 0
    cluster.step("wait", **{"for": "2s"})

    assert bucket.search("motto_de:äpfel")["num_found"] == 3
    found = bucket.search("age_i:[18 TO *]", sort="age_i desc")
    assert [(doc["_yz_rk"], int(doc["age_i"])) for doc in found["docs"]] == [
        ("bob", 45),
        ("ann", 31),
    ]
    bucket.set_property("search_index", "_dont_index_")
    client.delete_search_index("people")
    with pytest.raises(RiakError):
        client.get_search_index("people")
