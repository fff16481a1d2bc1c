//! What holds of the checks in any run, tried on seeded chaos.

use ringsim::check::{Fate, fates};
use ringsim::history::{Kind, Op, OpId, ValueId};
use ringsim::run::{Run, run};
use ringsim::scenario::Seeds;
use ringsim::store::Cause;
use ringsim::{Check, Scenario, Verdict};

use super::recount::{Outcome, Recount};
use crate::support::{scenario, traced};

/// The faults that destroy no data and leave the clocks alone.
const HARMLESS: &str =
    "faults = ['partition', 'cut', 'stop', 'kill', 'pause', 'disk', 'link', 'hold', 'drop']";

/// `RINGSIM_SEEDS` asks for others, as `--seeds` does.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("RINGSIM_SEEDS").unwrap_or(usual.to_string());
    let seeds: Seeds = asked.parse().unwrap();
    seeds.first..seeds.first + seeds.count()
}

fn pick<T: Copy>(seed: u64, purpose: &str, choices: &[T]) -> T {
    choices[Cause(seed).named(purpose).below(choices.len() as u64) as usize]
}

fn quorums(seed: u64) -> &'static str {
    pick(
        seed,
        "quorums",
        &[
            "n_val = 1",
            "n_val = 3",
            "r = 1, w = 1, dw = 1",
            "pr = 2, pw = 2",
        ],
    )
}

fn workload(keys: &str) -> String {
    format!(
        "workloads = [{{ keys = 3, rate = 8, duration = '30s', routing = 'random', \
         params = {{ timeout = '1s' }}, {keys} }}]"
    )
}

/// Plain values, under every fault and many tunings.
fn plain(seed: u64) -> Scenario {
    let siblings = "allow_mult = true, dvv_enabled = true";
    let rule = pick(
        seed,
        "rule",
        &["allow_mult = false", siblings, "last_write_wins = true"],
    );
    let (kind, deletes) = (
        pick(seed, "kind", &["register", "update"]),
        pick(seed, "deletes", &[0.0, 0.15]),
    );
    let load = workload(&format!(
        "kind = '{kind}', reads = 0.4, deletes = {deletes}"
    ));
    let text = format!(
        "{load}\ndefaults = {{ {}, {rule} }}\nchaos.every = '1s..6s'",
        quorums(seed)
    );
    text.parse().unwrap()
}

/// Updates of one key of a data type, and reads of it. `op` spells the update of each number.
fn data_type(seed: u64, datatype: &str, tables: &str, op: impl Fn(u64) -> String) -> Scenario {
    let step = |number: u64| {
        let draw = Cause(seed).with(number);
        let request = match draw.named("verb").below(2) {
            0 => "get save = 'c'".to_owned(),
            _ => op(number),
        };
        let (via, pause) = (
            draw.named("via").between(1, 5),
            draw.named("pause").below(600),
        );
        format!("{request}, via = {via}, params = {{ timeout = '1s' }}\nwait for = '{pause}ms'")
    };
    let steps = Vec::from_iter((0..60).map(step)).join("\n");
    let tables =
        format!("type = 't'\nchaos.every = '1s..5s'\n{tables}\ntypes.t.datatype = '{datatype}'");
    scenario(&format!("get save = 'c'\n{steps}"), &tables)
}

fn count(run: &Run, check: Check) -> u64 {
    run.checks.get(&check).map_or(0, |finding| finding.count)
}

/// Asserts that every acknowledged write has one fate, and that the checks count those.
fn assert_one_fate_each(run: &Run) {
    let (fates, seed) = (fates(&run.history), run.seed);
    let acknowledged = (run.history.iter()).filter(|(_, op)| op.kind.writes() && op.is_ok());
    assert!(
        acknowledged.map(|it| it.0).eq(fates.iter().map(|it| it.0)),
        "seed {seed}"
    );
    let with = |fits: fn(&Fate) -> bool| fates.iter().filter(|it| fits(&it.1)).count() as u64;
    let (writes, updates) = (
        with(|it| matches!(it, Fate::LostWrite(_))),
        with(|it| matches!(it, Fate::LostUpdate(_))),
    );
    let checks = [Check::NoLostWrites, Check::NoLostUpdates].map(|check| count(run, check));
    let metrics = ["lost_writes", "lost_updates"].map(|name| run.metrics[name] as u64);
    assert_eq!([checks, metrics], [[writes, updates]; 2], "seed {seed}");
}

#[test]
fn the_fates_are_those_of_a_recount_and_clients_see_no_more_than_the_truth() {
    let (mut lost, mut stale) = ([0; 3], [0; 2]);
    for seed in seeds(40) {
        let (run, events) = traced(&plain(seed), seed);
        let (history, recount) = (&run.history, Recount::new(&run.history, &events));
        assert_one_fate_each(&run);
        for (write, fate) in fates(history) {
            let outcome = match fate {
                Fate::Kept | Fate::Replaced => Outcome::Fine,
                Fate::LostWrite(_) => Outcome::LostWrite,
                Fate::LostUpdate(_) => Outcome::LostUpdate,
            };
            assert_eq!(
                outcome,
                recount.outcome(write),
                "seed {seed}: {write:?} is {fate:?} in\n{}",
                plain(seed).to_toml()
            );
            lost[outcome as usize] += 1;
        }
        let was_acknowledged =
            |read: &Op, write: OpId| history[write].acknowledged() < read.invoked;
        let is_own = |read: &Op, write: OpId| {
            was_acknowledged(read, write) && history[write].client == read.client
        };
        for (check, truth) in [
            (Check::NoStaleReads, recount.reads_behind(was_acknowledged)),
            (Check::ReadYourWrites, recount.reads_behind(is_own)),
            (
                Check::MonotonicReads,
                recount.reads_behind(|read, write| recount.had_seen(read, write)),
            ),
        ] {
            let counted = count(&run, check);
            // Values are unique, so only not-found can have two explanations.
            let is_exact = !history.has(Kind::Delete);
            assert!(
                counted == truth || counted < truth && !is_exact,
                "seed {seed}: {check}: {counted} of {truth}"
            );
            stale = [stale[0] + counted, stale[1] + truth];
        }
    }
    eprintln!("fine, lost writes, lost updates: {lost:?}; stale reads counted, true: {stale:?}");
    assert!(lost.iter().chain(&stale).all(|&count| count > 30));
}

#[test]
fn a_set_that_only_grows_has_lost_just_the_members_that_it_lacks() {
    let (mut lost, mut stale) = (0, 0);
    for seed in seeds(30) {
        let tables = format!("types.t.n_val = {}", pick(seed, "copies", &[1, 2, 3]));
        let add = |number| format!("update op = {{ add = 'm{}' }}", number + 1);
        let run = run(&data_type(seed, "set", &tables, add), seed).unwrap();
        let history = &run.history;
        assert_one_fate_each(&run);
        let lacks = |values: &[ValueId], add: u32| {
            let mut texts = values.iter().filter_map(|&it| history.value_bytes(it));
            !texts.any(|it| String::from_utf8_lossy(it).contains(&format!("\"m{add}\"")))
        };
        let adds = || (history.iter()).filter(|(_, op)| op.kind == Kind::Update && op.is_ok());
        let gone =
            adds().filter(|(id, op)| lacks(history.final_values(op.key().unwrap()).unwrap(), id.0));
        assert_eq!(
            count(&run, Check::NoLostWrites),
            gone.count() as u64,
            "seed {seed}"
        );
        let behind = history.ops().iter().filter(|read| {
            let mut earlier = adds().filter(|(_, add)| add.completed < read.invoked);
            read.kind == Kind::Read
                && read.is_ok()
                && earlier.any(|(id, _)| lacks(history.returned(read), id.0))
        });
        assert_eq!(
            count(&run, Check::NoStaleReads),
            behind.count() as u64,
            "seed {seed}"
        );
        (lost, stale) = (
            lost + count(&run, Check::NoLostWrites),
            stale + count(&run, Check::NoStaleReads),
        );
    }
    eprintln!("lost {lost}, stale {stale}");
    assert!(lost > 10 && stale > 10);
}

#[test]
fn a_counter_ends_without_just_its_lost_increments() {
    let mut lost = 0.0;
    for seed in seeds(30) {
        let load = workload("kind = 'counter'");
        let text = format!(
            "{load}\ndefaults = {{ {} }}\nchaos.every = '1s..6s'",
            quorums(seed)
        );
        let run = run(&text.parse().unwrap(), seed).unwrap();
        let (history, metrics) = (&run.history, &run.metrics);
        assert_one_fate_each(&run);
        let keys = (0..history.keys().len() as u32).map(ringsim::history::KeyId);
        let finals = keys.flat_map(|key| history.final_values(key).unwrap());
        let total = finals
            .filter_map(|&it| history.value_number(it))
            .sum::<i64>() as f64;
        let kept = metrics["acknowledged_writes"] - metrics["lost_writes"];
        let uncertain = metrics["writes"] - metrics["acknowledged_writes"];
        assert!(
            (kept..=kept + uncertain).contains(&total),
            "seed {seed}: {total} of {metrics:?}"
        );
        lost += metrics["lost_writes"];
    }
    assert!(lost > 10.0);
}

/// One copy of each key, which only its owner serves, is a single register.
#[test]
fn only_available_fires_on_a_store_that_is_linearizable_and_keeps_concurrent_updates() {
    let store = "cluster = { delete_mode = 'keep', retry_put_coordinator_failure = false }";
    let mut unavailable = 0;
    for seed in seeds(30) {
        let props = "n_val = 1\nsloppy_quorum = false\nallow_mult = true\ndvv_enabled = true";
        let tables = format!("{store}\nchaos.{HARMLESS}");
        let typed = format!("{tables}\ntypes.t.n_val = 1\ntypes.t.sloppy_quorum = false");
        // A map is not deleted: removals with contexts from before would take what is added after.
        let change = |number: u64| match pick(seed << 8 | number, "change", &[0, 1, 2, 3]) {
            0 => format!(
                "update op = {{ update = {{ s_set = {{ add = 'm{}' }} }} }}",
                number % 3
            ),
            1 => format!(
                "update context = 'c', op = {{ update = {{ s_set = {{ remove = 'm{}' }} }} }}",
                number % 3
            ),
            2 => {
                format!("update op = {{ update = {{ r_register = 'v{number}', n_counter = 1 }} }}")
            }
            _ => "update context = 'c', op = { remove = ['s_set', 'r_register'] }".to_owned(),
        };
        let scenario = match pick(
            seed,
            "kind",
            &["register", "update", "set", "counter", "map"],
        ) {
            "map" => data_type(seed, "map", &typed, change),
            kind => {
                let load = workload(&format!("kind = '{kind}', reads = 0.4, deletes = 0.1"));
                let text = format!("{load}\n{tables}\nchaos.every = '1s..6s'\n[defaults]\n{props}");
                text.parse().unwrap()
            }
        };
        let run = run(&scenario, seed).unwrap();
        assert_one_fate_each(&run);
        for (&check, finding) in &run.checks {
            // Siblings are how it keeps concurrent updates.
            let is_excused = check == Check::Available
                || check == Check::Linearizable && run.metrics["max_siblings"] > 1.0;
            assert!(
                is_excused || finding.verdict != Verdict::Violated,
                "seed {seed}: {finding:?} in\n{}",
                scenario.to_toml()
            );
        }
        unavailable += count(&run, Check::Available);
    }
    assert!(unavailable > 100);
}
