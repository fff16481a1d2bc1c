//! The tunings that a search may choose from, in order of preference among equals.

use itertools::iproduct;
use ringsim_store::{
    Map,
    props::{NVal, PropsPatch, Quorum},
};
use serde_json::{Value, json};

use crate::{
    compare::{Axis, axis::Combination},
    registry::split_bucket,
    scenario::Error,
};

/// The size of the first look at a swept space that is too large to try whole.
const SPREAD: usize = 128;

pub(super) struct Candidate {
    pub props: PropsPatch,
    /// Whether it is in the first look at a large space.
    pub is_landmark: bool,
    /// The same properties, by name.
    pub table: serde_json::Map<String, Value>,
}

impl Candidate {
    fn new(props: PropsPatch, is_landmark: bool) -> Self {
        let table = json!(props).as_object().cloned().unwrap_or_default();
        Self {
            props,
            is_landmark,
            table,
        }
    }

    /// Whether the two differ in one property, or in two that must often move together.
    pub fn is_next_to(&self, other: &Self) -> bool {
        const LINKED: [&[&str]; 3] = [
            &["r", "pr", "notfound_ok"],
            &["w", "dw", "pw"],
            &["allow_mult", "dvv_enabled"],
        ];
        if self.props.consistent.unwrap_or(false) != other.props.consistent.unwrap_or(false) {
            return false;
        }
        let differs = |(name, value): &(&String, &Value)| other.table.get(*name) != Some(value);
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
                "`{text}` is for one bucket, and a search varies all alike"
            ))
            .with_help("fix the other buckets instead, as in --profile sessions:ap"));
        }
        let coordinator = (swept.assignments.iter()).find(|it| it.starts_with("coordinator="));
        if let Some(setting) = swept.settings().next().or(coordinator) {
            return Err(Error::new(format!("`{setting}` is not a bucket property"))
                .with_help("tune searches only those; fix any other key with --set"));
        }
        let mut props = fixed.clone();
        if let Some(profile) = swept.profile(None)? {
            props.merge(&profile.props);
        }
        if props.allow_mult == Some(true) && props.last_write_wins != Some(true) {
            props.dvv_enabled.get_or_insert(true);
        }
        Ok(Candidate::new(props, at % stride.unwrap_or(1) == 0))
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
            let candidate = Candidate::new(props, false);
            let name = json!(candidate.table).to_string();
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
        Candidate::new(props, true)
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
                .all(|it| it.table["r"] == 2 && it.table["dvv_enabled"] == true)
        );
    }
}
