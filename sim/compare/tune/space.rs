//! The tunings that a search may choose from, in order of preference among equals.

use itertools::{Itertools, iproduct};
use ringsim_store::{
    Map,
    props::{NVal, PropsPatch, Quorum},
};

use crate::{
    compare::{Axis, axis::Combination},
    registry::split_bucket,
    scenario::{ClusterPatch, Error, Profile},
};

/// The size of the first look at a swept space that is too large to try whole.
const SPREAD: usize = 128;

/// Each of some candidates, under each of some settings of the nodes. A position counts through
/// the candidates first, and shards store positions.
pub(super) struct Space {
    pub candidates: Vec<Candidate>,
    /// The first changes nothing, and the last the most.
    pub settings: Vec<ClusterPatch>,
}

impl Space {
    pub fn len(&self) -> usize {
        self.candidates.len() * self.settings.len()
    }

    pub fn candidate(&self, at: usize) -> &Candidate {
        &self.candidates[at % self.candidates.len()]
    }

    fn setting(&self, at: usize) -> usize {
        at / self.candidates.len()
    }

    /// What the tuning at this position sets on every node.
    pub fn cluster(&self, at: usize) -> ClusterPatch {
        self.settings[self.setting(at)].over(self.candidate(at).cluster)
    }

    /// Whether it is in the first look at a large space. That has the safest settings, and others
    /// come in as neighbours.
    pub fn is_landmark(&self, at: usize) -> bool {
        self.candidate(at).is_landmark && self.setting(at) + 1 == self.settings.len()
    }

    /// Whether the two differ only in their settings, or only a little in their properties.
    pub fn are_neighbours(&self, a: usize, b: usize) -> bool {
        match self.setting(a) == self.setting(b) {
            true => self.candidate(a).is_next_to(self.candidate(b)),
            false => a.abs_diff(b).is_multiple_of(self.candidates.len()),
        }
    }

    /// Tunings like this one that ask less of operators and clients, the plainest first: fewer
    /// settings of nodes, and no `sloppy_quorum = false` on each request.
    pub fn plainer(&self, at: usize) -> Vec<usize> {
        let (count, mut sloppy) = (self.candidates.len(), self.candidate(at).props.clone());
        sloppy.sloppy_quorum = Some(true);
        let sloppy = self.candidates.iter().position(|it| it.props == sloppy);
        let all = iproduct!(sloppy.into_iter().chain([at % count]), 0..=self.setting(at));
        let all = all.map(|(candidate, setting)| setting * count + candidate);
        all.take_while(|it| *it != at).collect()
    }
}

pub(super) struct Candidate {
    pub props: PropsPatch,
    /// The settings of nodes that a sweep gives it.
    pub cluster: ClusterPatch,
    /// Whether it is in the first look at a large space.
    pub is_landmark: bool,
    /// The same properties and settings, by name.
    table: Map<String, String>,
}

impl Candidate {
    pub fn new(props: PropsPatch, cluster: ClusterPatch, is_landmark: bool) -> Self {
        let mut profile = Profile::new("", props);
        profile.cluster = cluster;
        Self {
            table: profile.values(),
            props: profile.props,
            cluster,
            is_landmark,
        }
    }

    /// Whether the two differ in one property, or in two that must often move together.
    fn is_next_to(&self, other: &Self) -> bool {
        const LINKED: [&[&str]; 3] = [
            &["r", "pr", "notfound_ok"],
            &["w", "dw", "pw"],
            &["allow_mult", "dvv_enabled"],
        ];
        if self.props.consistent.unwrap_or(false) != other.props.consistent.unwrap_or(false) {
            return false;
        }
        let differs = |(name, value): &(&String, &String)| other.table.get(*name) != Some(value);
        let differences = self.table.iter().filter(differs);
        let names: Vec<&str> = differences.map(|(name, _)| name.as_str()).take(3).collect();
        let are_linked = |linked: &[&str]| names.iter().all(|name| linked.contains(name));
        names.len() <= 1 || names.len() == 2 && LINKED.into_iter().any(are_linked)
    }
}

/// Every combination of the axes' values, over the `fixed` properties.
pub(super) fn swept(axes: &[Axis], fixed: &PropsPatch) -> Result<Vec<Candidate>, Error> {
    let combinations = Combination::all(axes)?;
    // A stride that is prime does not fall in step with an axis.
    let stride = (combinations.len() / SPREAD..).find(|n| *n > 6 && (2..*n).all(|d| n % d != 0));
    let candidate = |(at, swept): (usize, &Combination)| {
        if let Some(text) = (swept.assignments.iter()).find(|it| split_bucket(it).0.is_some()) {
            return Err(Error::new(format!(
                "`{text}` is for one bucket, and each is tuned over the same sweep"
            ))
            .with_help("leave out the bucket, and fix others with --profile sessions:ap"));
        }
        let coordinator = (swept.assignments.iter()).find(|it| it.starts_with("coordinator="));
        if let Some(setting) = swept.settings().next().or(coordinator) {
            return Err(
                Error::new(format!("`{setting}` is not a bucket property")).with_help(
                    "tune searches those, retry_put_coordinator_failure and delete_mode; \
 fix any other key with --set",
                ),
            );
        }
        let mut props = fixed.clone();
        let profile = swept.profile(None)?.unwrap_or_default();
        props.merge(&profile.props);
        if props.allow_mult == Some(true) && props.last_write_wins != Some(true) {
            props.dvv_enabled.get_or_insert(true);
        }
        Ok(Candidate::new(
            props,
            profile.cluster,
            at % stride.unwrap_or(1) == 0,
        ))
    };
    combinations.iter().enumerate().map(candidate).collect()
}

/// Every tuning with one of `sizes` as its `n_val`, and with the `fixed` properties. Since `pr`
/// implies `r`, and `pw` implies `dw` and that `w`, only `pr <= r` and `pw <= dw <= w` are listed.
pub(super) fn whole(sizes: &[u16], fixed: &PropsPatch, last_write_wins: bool) -> Vec<Candidate> {
    let mut distinct: Map<String, Candidate> = Map::default();
    for &n in sizes {
        // Beyond five replicas, only the counts that people use.
        let is_usual = |count: &u16| [1, n / 2 + 1, n].contains(count);
        let up_to = |from, to| (from..=to).filter(|c| *c <= 2 || n <= 5 || is_usual(c));
        let reads: Vec<_> =
            (up_to(1, n).flat_map(|r| up_to(0, r).map(move |pr| (r, pr)))).collect();
        let writes = up_to(1, n).flat_map(|w| up_to(1, w).map(move |dw| (w, dw)));
        let writes: Vec<_> =
            (writes.flat_map(|(w, dw)| up_to(0, dw).map(move |pw| (w, dw, pw)))).collect();
        for (flags, &(r, pr), &(w, dw, pw)) in iproduct!(0..8, &reads, &writes) {
            let [notfound_ok, sloppy, allow_mult] =
                [flags & 1 == 0, flags & 2 == 0, flags & 4 != 0];
            let count = |count| Some(Quorum::Count(count));
            let mut props = PropsPatch {
                n_val: Some(NVal::Count(n)),
                r: count(r),
                w: count(w),
                dw: count(dw),
                pr: count(pr),
                pw: count(pw),
                notfound_ok: Some(notfound_ok),
                sloppy_quorum: Some(sloppy),
                allow_mult: Some(fixed.allow_mult.unwrap_or(allow_mult)),
                ..PropsPatch::default()
            };
            props.dvv_enabled = props.allow_mult;
            props.last_write_wins =
                (last_write_wins && props.allow_mult == Some(true)).then_some(false);
            props.merge(fixed);
            let is_landmark = is_usual(&r)
                && is_usual(&w)
                && dw == w
                && sloppy
                && ((pr, pw) == (0, 0) || (pr, pw) == (r, w) && r + w > n)
                && (notfound_ok || r == 1 && pr == 0);
            let candidate = Candidate::new(props, ClusterPatch::default(), false);
            let name = candidate.table.values().join(",");
            distinct.entry(name).or_insert(candidate).is_landmark |= is_landmark;
        }
    }
    distinct.into_values().collect()
}

/// A consistent bucket of each of `sizes`. No other property matters there.
pub(super) fn consistent(sizes: &[u16]) -> impl Iterator<Item = Candidate> {
    sizes.iter().map(|&n| {
        let props = PropsPatch {
            n_val: Some(NVal::Count(n)),
            consistent: Some(true),
            ..PropsPatch::default()
        };
        Candidate::new(props, ClusterPatch::default(), true)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_space_has_each_tuning_once_and_keeps_what_is_fixed() {
        let none = PropsPatch::default();
        assert_eq!(whole(&[3], &none, false).len(), 9 * 16 * 8);
        let fixed = PropsPatch {
            r: Some(Quorum::Count(2)),
            allow_mult: Some(true),
            ..none
        };
        let space = whole(&[3], &fixed, false);
        assert_eq!(space.len(), 4 * 16 * 4);
        assert!(
            space
                .iter()
                .all(|it| it.table["r"] == "2" && it.table["dvv_enabled"] == "true")
        );
    }
}
