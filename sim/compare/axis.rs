//! `--sweep r=1..3`: a property or a scenario's key, and the values that it takes in turn.

use std::str::FromStr;

use itertools::{Itertools, iproduct};

use crate::scenario::{Error, Profile};

/// The most combinations that some axes may make.
const COMBINATIONS: usize = 20_000;

/// Keys that take each of some values in turn: `r=1..3`, `w+dw=1,quorum`, `cluster.nodes=5,7`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Axis {
    keys: Vec<String>,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed = |why: &str| {
            Error::new(format!("`{text}` {why}")).with_help("write r=1..3, or pr=0,quorum")
        };
        let (keys, list) = (text.split_once('=')).ok_or_else(|| malformed("is not KEY=VALUES"))?;
        let mut values: Vec<String> = Vec::new();
        for item in list.split(',').map(str::trim) {
            let number = |digits: &str| digits.trim_start_matches('=').trim().parse::<u32>().ok();
            let ends = item.split_once("..");
            match ends.and_then(|(low, high)| number(low).zip(number(high))) {
                Some((low, high)) if low > high => return Err(malformed("has an empty range")),
                Some((low, high)) => {
                    values.extend((low..=high).take(COMBINATIONS + 1).map(|n| n.to_string()));
                }
                None if item.is_empty() => return Err(malformed("has an empty value")),
                None => values.push(item.to_owned()),
            }
            if values.len() > COMBINATIONS {
                return Err(too_many());
            }
        }
        Ok(Self {
            keys: keys.split('+').map(|key| key.trim().to_owned()).collect(),
            values: values.into_iter().unique().collect(),
        })
    }
}

fn too_many() -> Error {
    Error::new(format!(
        "the sweep is past the limit of {COMBINATIONS} combinations"
    ))
}

/// One value from each axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Combination {
    /// Each as `KEY=VALUE`.
    pub assignments: Vec<String>,
}

impl Combination {
    /// Every combination; the last axis varies fastest. With no axis there is one, which is empty.
    pub fn all(axes: &[Axis]) -> Result<Vec<Self>, Error> {
        let mut keys = ringsim_store::Set::default();
        let mut all = vec![Self::default()];
        for axis in axes {
            let short = |key: &String| key.trim_end_matches("_val").to_owned();
            if let Some(key) = axis.keys.iter().find(|key| !keys.insert(short(key))) {
                return Err(Error::new(format!("`{key}` is swept twice"))
                    .with_help(format!("list its values once, as in {key}=1,3")));
            }
            if all.len() * axis.values.len() > COMBINATIONS {
                return Err(too_many());
            }
            let extend = |(before, value): (&Self, &String)| {
                let added = axis.keys.iter().map(|key| format!("{key}={value}"));
                let assignments = before.assignments.iter().cloned().chain(added).collect();
                Self { assignments }
            };
            all = iproduct!(&all, &axis.values).map(extend).collect();
        }
        Ok(all)
    }

    /// The assignments to a scenario's keys, which unlike bucket properties have a dot.
    pub fn settings(&self) -> impl Iterator<Item = &String> {
        self.assignments.iter().filter(|text| is_setting(text))
    }

    /// `base`, with the assignments to bucket properties over it.
    pub fn profile(&self, base: Option<&Profile>) -> Result<Option<Profile>, Error> {
        let mut properties = self.assignments.iter().filter(|text| !is_setting(text));
        properties.try_fold(base.cloned(), |below, text| {
            Ok(Some(Profile::inline(text)?.over(below.as_ref())))
        })
    }
}

fn is_setting(assignment: &str) -> bool {
    let (_, assignment) = crate::registry::split_bucket(assignment);
    (assignment.split('=').next()).is_some_and(|key| key.contains(['.', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn combinations(axes: &str) -> Result<Vec<String>, Error> {
        let axes: Result<Vec<Axis>, _> = axes.split(' ').map(str::parse).collect();
        let all = Combination::all(&axes?)?;
        Ok(all.iter().map(|one| one.assignments.join(",")).collect())
    }

    #[test]
    fn axes_multiply_and_bad_ones_are_refused() {
        assert_eq!(
            combinations("r=1..2,2 w+dw=1,all").unwrap(),
            [
                "r=1,w=1,dw=1",
                "r=1,w=all,dw=all",
                "r=2,w=1,dw=1",
                "r=2,w=all,dw=all"
            ]
        );
        for (axes, refusal) in [
            ("r", "not KEY=VALUES"),
            ("r=3..1", "empty range"),
            ("r=1,", "empty value"),
            ("r=1 r_val=2", "swept twice"),
            ("r=1..4000000000", "limit"),
            ("r=1..200 w=1..200", "limit"),
        ] {
            assert!(
                combinations(axes).unwrap_err().message().contains(refusal),
                "{axes}"
            );
        }
    }
}
