use std::{fs, path::Path, sync::atomic::AtomicU64};

use super::*;
use crate::scenario::{LoadOptions, Profile, Scenario};

/// Jobs whose results need every bit of a float.
#[derive(Default)]
struct Roots {
    panics_from: Option<u64>,
    runs: AtomicU64,
}

impl Jobs for Roots {
    type Output = f64;

    fn count(&self) -> u64 {
        3000
    }

    fn run(&self, job: u64) -> Result<f64, Error> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        assert!(self.panics_from.is_none_or(|first| job < first), "oh no");
        Ok((job as f64).sqrt() / 7.0)
    }

    fn describe(&self, job: u64) -> String {
        format!("seed {job}")
    }
}

fn collect(sweep: &mut Sweep, jobs: &Roots) -> Result<Vec<(u64, f64)>, Error> {
    let mut results = Vec::new();
    sweep.run(jobs, |job, root| results.push((job, root)))?;
    Ok(results)
}

fn whole() -> Vec<(u64, f64)> {
    let roots = Roots::default();
    (0..3000)
        .map(|job| (job, roots.run(job).unwrap()))
        .collect()
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

fn shard(folder: &Path, shard: &str, seeds: u32) -> Sweep {
    let plan = serde_json::json!({ "seeds": seeds });
    let journal = Journal::open(folder, "roots", &plan, shard.parse().ok());
    let mut sweep = Sweep::recording(journal.unwrap());
    collect(&mut sweep, &Roots::default()).unwrap();
    sweep
}

#[test]
fn results_come_in_order_on_any_number_of_threads() {
    for threads in [1, 2, 7] {
        let results = on_threads(threads, || {
            collect(&mut Sweep::default(), &Roots::default())
        });
        assert_eq!(results.unwrap(), whole());
    }
}

#[test]
fn a_panic_names_the_first_job_that_had_one() {
    let jobs = Roots {
        panics_from: Some(41),
        ..Roots::default()
    };
    let error = on_threads(4, || collect(&mut Sweep::default(), &jobs)).unwrap_err();
    assert_eq!(error.message(), "panic in `seed 41`: oh no");
}

#[test]
fn a_cancelled_sweep_resumes_after_a_torn_line() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Journal::open(folder.path(), "roots", &1, None);
    let sweep = Sweep::recording(open().unwrap());
    assert!(open().is_err_and(|error| error.message().contains("another ringsim")));
    let cancel = sweep.cancellation();
    let mut sweep = sweep.on_progress(move |done, _| cancel.store(done >= 100, Ordering::Relaxed));
    on_threads(1, || collect(&mut sweep, &Roots::default())).unwrap_err();
    drop(sweep);
    let path = folder.path().join("roots-in-progress.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "[100,1.4").unwrap();

    let (mut sweep, jobs) = (Sweep::recording(open().unwrap()), Roots::default());
    assert_eq!(collect(&mut sweep, &jobs).unwrap(), whole());
    assert_eq!(jobs.runs.into_inner(), 2900);
    sweep.finish().unwrap();
    assert!(!path.exists());
}

#[test]
fn shards_merge_to_the_whole_and_nothing_else_merges() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    for (name, part) in [("a", "1/3"), ("b", "2/3"), ("c", "3/3"), ("half", "2/2")] {
        shard(&at(name), part, 5).finish().unwrap();
    }
    shard(&at("other"), "3/3", 6).finish().unwrap();
    drop(shard(&at("cut"), "3/3", 5));
    let text = fs::read_to_string(at("c/shard-3-of-3.jsonl")).unwrap();
    fs::write(
        at("old"),
        text.replacen(env!("CARGO_PKG_VERSION"), "0.0.1", 1),
    )
    .unwrap();
    fs::write(at("edited"), text.replacen("[2,0.", "[2,1.", 1)).unwrap();
    let older = text.replacen("\"format\":2", "\"format\":1", 1);
    let (lines, _) = older.rsplit_once("{\"checksum").unwrap();
    let checksum = xxhash_rust::xxh3::xxh3_64(lines.as_bytes());
    let seal = format!("{{\"checksum\":\"{checksum:016x}\"}}\n");
    fs::write(at("older"), lines.to_owned() + &seal).unwrap();
    let open = |names: &str| Shards::open(&names.split(' ').map(at).collect::<Vec<_>>());

    let (mut merged, jobs) = (Sweep::merging(open("c a b").unwrap()), Roots::default());
    assert_eq!(collect(&mut merged, &jobs).unwrap(), whole());
    assert_eq!(jobs.runs.into_inner(), 0);
    for (names, refusal) in [
        ("a c", "shard 2/3 is missing"),
        ("a b c b", "shard 2/3 is repeated"),
        ("a b other", "their seeds differ"),
        ("a half", "cut into 3 and 2 parts"),
        ("a b cut", "shard 3/3 is unfinished"),
        ("a b old", "another version"),
        ("a b older", "formats 2 and 1"),
        ("a b edited", "checksum is wrong"),
    ] {
        let error = open(names).err().unwrap();
        assert!(error.message().contains(refusal), "{error}");
    }
}

#[test]
fn a_packed_scenario_keeps_its_replay_command() {
    let options = LoadOptions {
        variant: Some("big".into()),
        settings: vec!["cluster.nodes=7".parse().unwrap()],
        profile: Some(Profile::load("ap").unwrap()),
    };
    let text = r#"{"title": "x", "variants": {"big": {"seed": 4}}}"#;
    let scenario = Scenario::parse("a.json", text, &options).unwrap();
    let json = serde_json::to_string(&Packed(scenario.clone())).unwrap();
    let Packed(back) = serde_json::from_str(&json).unwrap();
    assert_eq!(back.command("run", 3), scenario.command("run", 3));
    assert_eq!(back.to_toml(), scenario.to_toml());
}
