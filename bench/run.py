"""Times ringsim and both peers in one sitting, and prints the tables of docs/speed.md.

Usage: python3 bench/run.py [--repeats N] [--ringsim BINARY] [SECTION...]

Every figure is the median, over the repeats, of a whole process's user and system CPU time.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import load
from measure import Usage, measure

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
SAME_WORK = str(HERE / "same-work.toml")


class Bench:
    def __init__(self, ringsim: Path, repeats: int, scratch: Path) -> None:
        self.binary, self.repeats, self.scratch = str(ringsim), repeats, scratch

    def medians(self, *commands: list[str]) -> list[Usage]:
        """Runs the commands in turn, so that a drift in the machine's speed hits all alike."""
        rounds = [[measure(c, self.scratch) for c in commands] for _ in range(self.repeats)]
        return [Usage(*map(statistics.median, zip(*runs))) for runs in zip(*rounds)]

    def command(self, verb: str, scenario: str, *options: str, **settings: object) -> list[str]:
        """`workloads__keys=5` is `--set workloads.keys=5`."""
        sets = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
        return [self.binary, verb, scenario, "--json", *options, *sets]

    def file(self, name: str, **scenario: object) -> str:
        path = self.scratch / f"{name}.json"
        path.write_text(json.dumps(scenario))
        return str(path)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def peers(bench: Bench) -> None:
    names = ["madsim-idiomatic", "turmoil-idiomatic"]
    target = ROOT / "target" / "peers"
    for name in names:
        build = ["cargo", "build", "-q", "--release", "--locked", "--target-dir", str(target)]
        subprocess.run(build, cwd=HERE / "peers" / name, check=True)
    toys = [[str(target / "release" / name)] for name in names]
    short = bench.command("explore", SAME_WORK, "--seeds=10000", workloads__operations=200)
    *slow, fast = bench.medians(*toys, bench.command("run", SAME_WORK))
    toys = [[*toy, "--ops", "200", "--runs", "1000"] for toy in toys]
    *few, one, two = bench.medians(*toys, [*short, "--jobs=1"], [*short, "--jobs=2"])
    header("Per CPU-second", *names, "ringsim", "Against the better peer")
    for what, theirs, ours in [
        ("Operations, in one run of 200,000", [200_000 / u.cpu for u in slow], 200_000 / fast.cpu),
        ("Runs of 200 operations", [1000 / u.cpu for u in few], 10_000 / one.cpu),
    ]:
        row(what, *(f"{rate:,.0f}" for rate in [*theirs, ours]), f"{ours / max(theirs):.1f}×")
    print(f"\nOn two cores, the short runs go {one.wall / two.wall:.2f} times as fast as on one.")


def compare_sizes(bench: Bench, what: str, make: Callable[[int], list[str]], small: int) -> None:
    a, b = bench.medians(make(small), make(small * 10))
    times = f"{a.cpu:.3f} → {b.cpu:.3f}"
    row(what, f"{small:,} → {small * 10:,}", times, f"{a.megabytes:.0f} → {b.megabytes:.0f}")


def scale(bench: Bench) -> None:
    def work(size: int, key: str, **settings: object) -> list[str]:
        return bench.command("run", SAME_WORK, **{key: size}, **settings)

    def steps(size: int) -> list[str]:
        each = [{"do": "put", "key": str(n), "value": "v"} for n in range(size)]
        return bench.command("run", bench.file(f"steps-{size}", steps=each))

    def buckets(size: int) -> list[str]:
        each = [{"do": "put", "bucket": str(n), "value": "v"} for n in range(size)]
        return bench.command("run", bench.file(f"b-{size}", steps=[*each, {"do": "buckets"}]))

    def values(size: int) -> list[str]:
        fill = {"do": "fill", "count": 2000, "value": "x" * size}
        return bench.command("run", bench.file(f"values-{size}", steps=[fill]))

    def seeds(size: int) -> list[str]:
        return bench.command("explore", SAME_WORK, f"--seeds={size}", workloads__operations=200)

    header("Ten times the", "Size", "CPU-seconds", "Peak MB")
    compare_sizes(bench, "Operations", lambda n: work(n, "workloads__operations"), 200_000)
    compare_sizes(bench, "Keys", lambda n: work(n, "workloads__keys"), 10_000)
    compare_sizes(bench, "Clients", lambda n: work(n, "workloads__clients"), 100)
    compare_sizes(bench, "Nodes", lambda n: work(n, "cluster__nodes", cluster__ring_size=1024), 10)
    compare_sizes(bench, "Steps", steps, 10_000)
    compare_sizes(bench, "Buckets", buckets, 10_000)
    compare_sizes(bench, "Bytes in each of 2,000 values", values, 100_000)
    compare_sizes(bench, "Seeds", seeds, 5000)


def features(bench: Bench) -> None:
    def filled(name: str, size: int, *steps: object, **fill: object) -> list[str]:
        first = {"do": "fill", "count": size, **fill}
        return bench.command("run", bench.file(f"{name}-{size}", steps=[first, *steps]))

    def beyond_fill(what: str, sizes: list[int], step: object, **fill: object) -> None:
        for size in sizes:
            both = [filled("fill", size, **fill), filled("step", size, step, **fill)]
            before, after = bench.medians(*both)
            row(f"{what}, {size:,} keys, beyond the fill", f"{after.cpu - before.cpu:.3f}", "")

    def job(language: str, mapper: str, reducer: str) -> dict[str, object]:
        phases = [("map", mapper), ("reduce", reducer)]
        query = [{kind: {"language": language, "source": source}} for kind, source in phases]
        return {"do": "mapred", "job": {"inputs": "test", "query": query, "timeout": 10**7}}

    def whole(what: str, command: list[str]) -> None:
        (usage,) = bench.medians(command)
        row(what, f"{usage.cpu:.3f}", f"{usage.megabytes:.0f}")

    header("Job", "CPU-seconds", "Peak MB")
    whole("The peers' work", bench.command("run", SAME_WORK))
    whole("As many operations, hot keys", bench.command("run", str(HERE / "hot-keys.toml")))
    idle = bench.file("idle", steps=[{"do": "wait", "for": "1d"}])
    whole("An idle day on five nodes", bench.command("run", idle))
    scan = {"do": "index", "index": "n_int", "range": [0, 10**9]}
    beyond_fill("Index scan", [100_000, 1_000_000], scan, index="n_int")
    pages = {**scan, "params": {"max_results": 1000}}
    beyond_fill("In pages of 1,000", [100_000, 1_000_000], pages, index="n_int")
    javascript = job(
        "javascript",
        "function(v) { return [JSON.parse(v.values[0].data).cents]; }",
        "function(xs) { return [xs.reduce(function(a, b) { return a + b; }, 0)]; }",
    )
    clojure = job(
        "clojure",
        '(fn [v] [["cents" (parse-long (re-find #"\\d+" v))]])',
        '(fn [xs] [["cents" (reduce + (map second (apply concat (remove-struct xs))))]])',
    )
    for name, step in [("JavaScript", javascript), ("Clojure", clojure)]:
        step = {**step, "expect": {"outcome": "ok"}}
        beyond_fill(f"{name} job", [10_000, 100_000], step, value='{"cents": 350}')
    history = str(bench.scratch / "history.jsonl")
    million = bench.command("run", SAME_WORK, "--history", history, workloads__operations=10**6)
    whole("1,000,000 operations, with their history file", million)
    whole("Checking that file", [bench.binary, "check", history, "--model=register"])
    failing = ["cap/split", "--profile=cp", "--seed=1"]
    shrunk = ["--check=no-stale-reads", f"--out={bench.scratch}/shrunk.toml"]
    whole("Shrinking a run of `cap/split`", [bench.binary, "shrink", *failing, *shrunk])
    whole("Explaining it, with its remedies", [bench.binary, "explain", *failing])
    compare = [bench.binary, "compare", "cap/split", "--profiles=ca,cp,ap,strict", "--no-verify"]
    whole("Comparing four profiles on it, unverified", compare)


def consensus(bench: Bench) -> None:
    works = {
        "The peers' work, each write after a read": [
            "run",
            SAME_WORK,
            "--set=workloads.kind=update",
        ],
        **{
            f"`cap/{name}`, 20 seeds": ["run", f"cap/{name}", "--seeds=20", "--jobs=1"]
            for name in ["healthy", "split", "chaos"]
        },
    }
    header("CPU-seconds", "`strict`", "`consensus`", "Ratio")
    for what, work in works.items():
        both = [bench.command(*work, f"--profile={it}") for it in ["strict", "consensus"]]
        quorums, leaders = (usage.cpu for usage in bench.medians(*both))
        row(what, f"{quorums:.3f}", f"{leaders:.3f}", f"{leaders / quorums:.2f}×")
    unused = bench.command("run", SAME_WORK, types__unused__consistent="true")
    plain, beside = bench.medians(bench.command("run", SAME_WORK), unused)
    ratio = beside.cpu / plain.cpu
    print(
        f"\nA consistent type that nothing uses makes the peers' work take {ratio:.2f}× the time."
    )


SCRIPT = """async function turn(client) {
  const key = Math.floor(Math.random() * 1000);
  const { context } = await client.get("test", key);
  await client.put("test", key, `${client.id}.${client.turn}`, { context });
}"""


def own(bench: Bench) -> None:
    def scripted(turns: int, *options: str) -> list[str]:
        load = {"kind": "script", "function": "turn", "clients": 8, "operations": turns}
        file = bench.file(f"script-{turns}", javascript=SCRIPT, workloads=[load])
        return bench.command("run", file, *options)

    long, short = bench.medians(scripted(100_000), scripted(500, "--seeds=200", "--jobs=1"))
    header("Script clients", "Requests per CPU-second")
    row("One run of 200,000 requests", f"{200_000 / long.cpu:,.0f}")
    row("200 runs of 1,000", f"{200_000 / short.cpu:,.0f}")

    client, empty = str(bench.scratch / "client"), bench.file("empty")
    subprocess.run(["cc", "-O2", "-o", client, str(HERE / "client.c")], check=True)

    def program(seeds: int, jobs: int, protocol: str, requests: int) -> list[str]:
        options = [f"--seeds={seeds}", f"--jobs={jobs}", "--clients=4"]
        return [*bench.command("explore", empty, *options), "--", client, protocol, str(requests)]

    alone = ["sh", "-c", 'seq 1800 | xargs -n 1 "$0"', client]
    one, two, bare = bench.medians(program(300, 1, "PB", 0), program(300, 2, "PB", 0), alone)
    header("With a program's own time", "CPU", "Wall")
    for what, usage in [("A seed of six processes", one), ("Those six, from `xargs`", bare)]:
        row(what, f"{usage.cpu / 0.3:.1f} ms", f"{usage.wall / 0.3:.1f} ms")
    for protocol, name in [("HTTP", "HTTP"), ("PB", "Protocol Buffers")]:
        both = bench.medians(program(10, 2, protocol, 2500), program(1, 1, protocol, 25_000))
        for how, busy in zip(["seeds on both cores", "one seed, a core idle"], both):
            row(f"{name} request, {how}", f"{busy.cpu * 10:.0f} µs", f"{busy.wall * 10:.0f} µs")
    print(f"\nOn two cores, seeds go {one.wall / two.wall:.2f} times as fast as on one.")


def machines(bench: Bench) -> None:
    hardware = {"machines__cores": 8, "machines__bandwidth": "1Gbit"}
    zones = (HERE / "three-zones.toml").read_text()
    bare = bench.scratch / "no-machines.toml"
    bare.write_text(re.sub(r"\[machines\]\n(.+\n)*", "", zones))
    works = {
        "The peers' work": [
            bench.command("run", SAME_WORK),
            bench.command("run", SAME_WORK, **hardware),
        ],
        "Three minutes of three zones": [
            bench.command("run", str(it)) for it in [bare, HERE / "three-zones.toml"]
        ],
    }
    header("CPU-seconds", "Without `[machines]`", "With", "Ratio", "Peak MB with")
    for what, both in works.items():
        free, paid = bench.medians(*both)
        ratio = f"{paid.cpu / free.cpu:.2f}×"
        row(what, f"{free.cpu:.2f}", f"{paid.cpu:.2f}", ratio, f"{paid.megabytes:.0f}")


def verify(bench: Bench) -> None:
    target = ROOT / "target" / "peers"
    example = ["stateright@0.31.0", "--example=linearizable-register", f"--root={target}"]
    subprocess.run(["cargo", "install", "-q", "--locked", *example], cwd=bench.scratch, check=True)
    # It takes a thread for each core that it may use, and would search for hours.
    core = str(min(os.sched_getaffinity(0)))
    register = [str(target / "bin" / "linearizable-register"), "check", "3"]
    theirs = ["timeout", "10.5", "taskset", "-c", core, *register]
    table = [bench.binary, "verify", "--profile=pr=2,pw=2"]
    ours = [*table, "--json", "--jobs=1", "--seeds=0"]

    def pace(command: list[str], count: str) -> float:
        """The last figure that matches `count`, for each CPU-second."""
        before = sum(os.times()[2:4])
        printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        return int(re.findall(count, printed)[-1]) / (sum(os.times()[2:4]) - before)

    both = [(theirs, r"states=(\d+)"), (ours, r'"transitions": (\d+)')]
    rounds = [[pace(*it) for it in both] for _ in range(bench.repeats)]
    slow, fast = map(statistics.median, zip(*rounds))
    header("On one thread", "Stateright", "`verify`", "Ratio")
    row("Transitions per CPU-second", f"{slow:,.0f}", f"{fast:,.0f}", f"{fast / slow:.1f}×")
    readme = [bench.binary, "compare", "cap/split", "--profiles=ca,cp,ap,strict,consensus"]
    jobs = {
        "The whole table of `pr=2,pw=2`": table,
        "Of `strict`": [bench.binary, "verify", "--profile=strict"],
        "Of `consensus`": [bench.binary, "verify", "--profile=consensus"],
        "The README's comparison": readme,
        "The same with `--no-verify`": [*readme, "--no-verify"],
    }
    header("Job", "CPU-seconds", "Peak MB")
    for what, usage in zip(jobs, bench.medians(*jobs.values())):
        row(what, f"{usage.cpu:.1f}", f"{usage.megabytes:.0f}")


def large(bench: Bench) -> None:
    settings = {"cluster__nodes": 100, "cluster__ring_size": 1024, "workloads__keys": 100_000}
    command = bench.command("run", SAME_WORK, workloads__operations=10**7, **settings)
    usage = measure(command, bench.scratch)
    header("Job", "CPU-seconds", "Peak MB")
    what = "100 nodes, a ring of 1,024, 100,000 keys, 10,000,000 operations"
    row(what, f"{usage.cpu:.1f}", f"{usage.megabytes:.0f}")


def interfaces(bench: Bench) -> None:
    header("Interface", "Value", "Requests per CPU-second", "Ready in")
    for protocol in load.PROTOCOLS:
        for size, requests in [(100, 60_000), (100_000, 6000)]:
            runs = [
                load.drive(bench.binary, protocol, size, requests) for _ in range(bench.repeats)
            ]
            rate, ready = map(statistics.median, zip(*runs))
            row(protocol, f"{size:,} B", f"{rate:,.0f}", f"{ready * 1000:.0f} ms")
    subprocess.run(["cargo", "build", "-q", "--release", "--example=load"], cwd=ROOT, check=True)
    for size, requests in [(100, 200_000), (100_000, 20_000)]:
        example = [str(ROOT / "target/release/examples/load"), str(size), str(requests)]
        (usage,) = bench.medians(example)
        row("Library", f"{size:,} B", f"{requests / usage.cpu:,.0f}", "")


SECTIONS = {
    it.__name__: it
    for it in [peers, scale, features, consensus, verify, machines, own, large, interfaces]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--ringsim", type=Path, help="a binary to time, instead of building one")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if not args.ringsim:
        subprocess.run(["cargo", "build", "-q", "--release", "--locked"], cwd=ROOT, check=True)
    ringsim = (args.ringsim or ROOT / "target/release/ringsim").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.sections or SECTIONS:
            SECTIONS[name](Bench(ringsim, args.repeats, Path(scratch)))


if __name__ == "__main__":
    main()
