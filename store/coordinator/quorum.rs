//! What reads and writes share: choosing replicas, and refusing quorums that they cannot meet.

use crate::props::{Params, Props};
use crate::protocol::{Cx, Error, Threshold};
use crate::ring::{NodeSet, Replica};

/// The number of replicas for a request, which may ask for fewer than its bucket has.
#[inline]
pub(super) fn n_val(params: &Params, props: &Props) -> Result<u16, Error> {
    match params.n_val {
        None => Ok(props.n_val),
        Some(n) if (1..=props.n_val).contains(&n) => Ok(n),
        Some(n) => Err(Error::NValViolation(n)),
    }
}

/// What a request needs of its preflist before it is sent.
pub(super) struct Demand {
    pub n: u16,
    /// The highest of its quorums.
    pub highest: u16,
    /// How many vnodes must answer.
    pub vnodes: u16,
    /// How many primaries must answer, and under which name.
    pub primaries: (Threshold, u16),
}

impl Demand {
    #[inline]
    pub fn check(&self, preflist: &[Replica]) -> Result<(), Error> {
        let (threshold, need) = self.primaries;
        let got = preflist.iter().filter(|replica| replica.primary).count() as u16;
        if self.highest > self.n {
            Err(Error::NValViolation(self.n))
        } else if got < need {
            Err(unsatisfied(threshold, need, got))
        } else if preflist.len() < self.vnodes.into() {
            Err(Error::InsufficientVnodes {
                need: self.vnodes,
                got: preflist.len() as u16,
            })
        } else {
            Ok(())
        }
    }

    /// How many replies must come from primaries.
    #[inline]
    pub fn primary_replies(&self, cx: &Cx) -> u16 {
        match cx.config.has(crate::Bug::PrimaryQuorumsIgnoreReplies) {
            true => 0,
            false => self.primaries.1,
        }
    }
}

pub(super) fn unsatisfied(threshold: Threshold, need: u16, got: u16) -> Error {
    Error::Unsatisfied {
        threshold,
        need,
        got,
    }
}

/// How many different nodes `replicas` are on.
pub(super) fn distinct_nodes(replicas: impl Iterator<Item = Replica>) -> u16 {
    let nodes: NodeSet = replicas.map(|replica| replica.node).collect();
    nodes.len() as u16
}
