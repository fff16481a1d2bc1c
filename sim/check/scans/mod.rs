//! `scans-complete` and `scans-snapshot`, and the class of each key of a scan.

mod entries;
mod key;
mod report;

use std::ops::Range;

use itertools::Itertools;

use super::evidence::ByBucket;
use super::grouping::group_by_key;
use super::lifetimes::Lifetimes;
use super::{Check, Role, Witness};
use crate::history::{Data, History, KeyId, OpId, Over, Scan};
use entries::{Entry, EverWritten};
use key::KeyInScan;
use report::Class;
pub use report::{KeyList, ScanReport};

/// The reports of those of `ops` that are successful scans, in order of invocation.
pub fn scan_reports(history: &History, ops: &[OpId]) -> Vec<(OpId, ScanReport)> {
    let successful = |&op: &OpId| {
        Some((
            op,
            history.scan(&history[op]).filter(|_| history[op].is_ok())?,
        ))
    };
    let mut ops: Vec<_> = ops.iter().filter_map(successful).collect();
    if ops.is_empty() {
        return Vec::new();
    }
    ops.sort_unstable_by_key(|scan| scan.0);
    let by_key = group_by_key(history);
    let mut judge = Judge::new(history, Lifetimes::new(history, &by_key));
    let reports = ops.into_iter().map(|(op, scan)| {
        judge.load(op, scan);
        (op, judge.report())
    });
    reports.collect()
}

pub(super) fn check<'h>(history: &'h History, lifetimes: Lifetimes<'h>, evidence: &mut ByBucket) {
    let mut judge = Judge::new(history, lifetimes);
    for (id, op) in history.iter() {
        let Some(scan) = history.scan(op) else {
            continue;
        };
        let evidence = evidence.of(scan.query.bucket);
        evidence.apply(&[Check::ScansComplete, Check::ScansSnapshot], op.is_ok());
        if !op.is_ok() {
            continue;
        }
        judge.load(id, scan);
        if let Some((key, mistake)) = judge.first_mistake(scan) {
            evidence[Check::ScansComplete]
                .offence(op.completed, || judge.witness(id, &[key], mistake));
        }
        if let Some(keys) = judge.keys_of_no_instant(id) {
            let what = match keys.len() {
                1 => ("shows", " as it was at no instant of the scan"),
                _ => (
                    "shows no single instant: at none were",
                    " all as it returned them",
                ),
            };
            evidence[Check::ScansSnapshot].offence(op.completed, || judge.witness(id, &keys, what));
        }
    }
}

/// The words before and after the names of the keys in a witness.
type Wording = (&'static str, &'static str);

/// Judges one scan at a time, in order of invocation.
struct Judge<'h> {
    history: &'h History,
    lifetimes: Lifetimes<'h>,
    ever_written: EverWritten<'h>,
    key: KeyInScan<'h>,
    candidates: Vec<KeyId>,
    /// The results' keys, in order, with their positions in the reply.
    hits: Vec<(KeyId, u32)>,
    classes: Vec<(KeyId, Class)>,
    /// Instants at which some key was not as returned.
    impossible: Vec<(Range<u32>, KeyId)>,
    /// For each result, its part of `possible`: the entries that it may stand for.
    meanings: Vec<Range<u32>>,
    possible: Vec<Entry<'h>>,
}

impl<'h> Judge<'h> {
    fn new(history: &'h History, lifetimes: Lifetimes<'h>) -> Self {
        Judge {
            history,
            lifetimes,
            ever_written: EverWritten::default(),
            key: KeyInScan::default(),
            candidates: Vec::new(),
            hits: Vec::new(),
            classes: Vec::new(),
            impossible: Vec::new(),
            meanings: Vec::new(),
            possible: Vec::new(),
        }
    }

    fn load(&mut self, id: OpId, scan: &Scan) {
        let (history, query) = (self.history, &scan.query);
        let instants = history[id].invoked..history[id].completed;
        self.hits.clear();
        self.hits
            .extend(scan.hits.iter().map(|hit| hit.key).zip(0..));
        self.hits.sort_unstable();
        self.candidates.clear();
        let all = self.lifetimes.keys_of(query.bucket);
        (self.ever_written).candidates(history, query, all, &mut self.candidates);
        self.candidates.extend(self.hits.iter().map(|hit| hit.0));
        self.candidates.sort();
        self.candidates.dedup();
        self.classes.clear();
        self.impossible.clear();
        self.possible.clear();
        self.meanings.clear();
        self.meanings.resize(self.hits.len(), 0..0);

        let mut later_hits = &self.hits[..];
        for &key in &self.candidates {
            let hits;
            (hits, later_hits) =
                later_hits.split_at(later_hits.iter().take_while(|hit| hit.0 == key).count());
            let is_indexed =
                history[key].data < Data::Collection && history[query.bucket].keeps_indexes;
            if !is_indexed && matches!(query.over, Over::Index { .. }) {
                continue;
            }
            let versions = self.lifetimes.during(key, &instants);
            (self.key).load_versions(history, query, key, versions, instants.start);
            let entry =
                |&(_, at): &(_, u32)| Entry::of_hit(history, query, &scan.hits[at as usize]);
            self.key.load_hits(hits.iter().map(entry));
            let Some(class) = self.key.class() else {
                continue;
            };
            self.classes.push((key, class));
            if class != Class::Right {
                let siblings = history[query.bucket].ever_allow_mult;
                self.key.impossible(&instants, siblings, |stretch| {
                    self.impossible.push((stretch, key))
                });
            }
            if query.sorted && !hits.is_empty() {
                let start = self.possible.len() as u32;
                self.possible.extend(&self.key.possible);
                hits.iter().for_each(|hit| {
                    self.meanings[hit.1 as usize] = start..self.possible.len() as u32
                });
            }
        }
    }

    fn first_mistake(&self, scan: &Scan) -> Option<(KeyId, Wording)> {
        let wrong = self.classes.iter().find_map(|&(key, class)| match class {
            Class::Right | Class::Changed => None,
            Class::Missing => Some((key, ("left out", ", whose entry was there throughout"))),
            Class::DeletedEarlier => {
                Some((key, ("returned", ", whose entry was absent throughout")))
            }
            Class::Repeated => Some((key, ("returned", " more than once"))),
        });
        wrong.or_else(|| Some((self.first_misordered(scan)?, ("returned", " out of order"))))
    }

    /// A result without its term is taken to stand for the lowest entry that keeps the order.
    fn first_misordered(&self, scan: &Scan) -> Option<KeyId> {
        if !scan.query.sorted {
            return None;
        }
        let mut last = None;
        let hits = scan.hits.iter().zip(&self.meanings);
        for (hit, meanings) in hits.filter(|(_, meanings)| !meanings.is_empty()) {
            let given = Entry::of_hit(self.history, &scan.query, hit);
            let possible = &self.possible[meanings.start as usize..meanings.end as usize];
            let entries = given.as_ref().map_or(possible, std::slice::from_ref);
            last = entries
                .iter()
                .map(|&entry| (entry, self.history.key_name(hit.key)))
                .find(|&next| Some(next) > last);
            if last.is_none() {
                return Some(hit.key);
            }
        }
        None
    }

    /// The fewest keys whose results rule out every instant of the scan, if there are such.
    fn keys_of_no_instant(&mut self, id: OpId) -> Option<Vec<KeyId>> {
        self.impossible
            .sort_unstable_by_key(|(stretch, key)| (stretch.start, *key));
        let (mut reached, mut keys, mut rest) =
            (self.history[id].invoked, Vec::new(), &self.impossible[..]);
        while reached < self.history[id].completed {
            let begun;
            (begun, rest) =
                rest.split_at(rest.partition_point(|(stretch, _)| stretch.start <= reached));
            let longest = begun.iter().rev().max_by_key(|(stretch, _)| stretch.end);
            let (longest, key) = longest.filter(|(stretch, _)| stretch.end > reached)?;
            reached = longest.end;
            if !keys.contains(key) {
                keys.push(*key);
            }
        }
        Some(keys)
    }

    fn report(&self) -> ScanReport {
        let mut report = ScanReport::default();
        self.classes
            .iter()
            .for_each(|&(key, class)| report.add(class, self.history.key_name(key)));
        report
    }

    fn witness(&mut self, id: OpId, keys: &[KeyId], (before, after): Wording) -> Witness {
        let (history, report) = (self.history, self.report());
        let names = keys
            .iter()
            .map(|&it| history.describe_key(it))
            .join(" and ");
        let scan = history.describe(id);
        let mut witness = Witness::new(&format!(
            "{scan} {before} {names}{after}; its keys: {report}"
        ))
        .about(history, keys[0])
        .with(Role::Read, [id]);
        let instants = history[id].invoked..history[id].completed;
        for &key in keys {
            let versions = self.lifetimes.during(key, &instants);
            witness = witness.with(Role::Missed, versions.iter().rev().find_map(|it| it.op));
        }
        witness.scan = Some(Box::new(report));
        witness
    }
}
