//! The operations that the search has yet to place: certain ones in a list, uncertain ones in pools.

use crate::history::{Access, Effect};

pub(super) const NONE: u32 = u32::MAX;

/// An invocation or completion of a certain operation, in a list from which placed ones are unlinked.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub previous: u32,
    pub next: u32,
    /// The event's position in the history.
    pub event: u32,
    /// The operation, as a position in the accesses.
    pub access: u32,
    /// For an invocation, the link of its completion; otherwise [`NONE`].
    pub completion: u32,
}

/// The uncertain operations with one effect.
pub(super) struct Pool {
    /// Their positions in the accesses.
    members: Vec<u32>,
    pub used: u32,
}

impl Pool {
    pub fn next(&self) -> Option<u32> {
        self.members.get(self.used as usize).copied()
    }
}

pub(super) fn link_events(accesses: &[Access]) -> Vec<Link> {
    let certain = accesses
        .iter()
        .zip(0..)
        .filter(|(access, _)| access.is_certain());
    let mut events: Vec<_> = certain
        .flat_map(|(access, at)| [(access.invoked, at), (access.completed, at)])
        .collect();
    events.push((0, NONE));
    events.sort_unstable();
    let count = events.len() as u32;
    let mut links: Vec<Link> = Vec::with_capacity(events.len());
    let mut invocation = vec![NONE; accesses.len()];
    for ((event, access), at) in events.into_iter().zip(0..) {
        links.push(Link {
            previous: (at + count - 1) % count,
            next: (at + 1) % count,
            event,
            access,
            completion: NONE,
        });
        match invocation.get_mut(access as usize) {
            Some(link) if *link == NONE => *link = at,
            Some(link) => links[*link as usize].completion = at,
            None => {}
        }
    }
    links
}

/// An uncertain write of a value that nothing looks for is left out: it may as well never have happened.
pub(super) fn pool_uncertain(accesses: &[Access], values: usize) -> Vec<Pool> {
    let (mut observed, mut any_matters) = (vec![false; values], false);
    for access in accesses {
        match access.effect {
            Effect::Read(value) | Effect::Swap(value, _) => observed[value as usize] = true,
            Effect::Differs(_) | Effect::Append(_) => any_matters = true,
            Effect::Write(_) => {}
        }
    }
    let matters = |effect| {
        any_matters || !matches!(effect, Effect::Write(value) if !observed[value as usize])
    };
    let uncertain = accesses.iter().zip(0..).filter(|it| !it.0.is_certain());
    let uncertain = uncertain.map(|(access, at)| (access.effect, at));
    let mut uncertain: Vec<_> = uncertain.filter(|it| matters(it.0)).collect();
    uncertain.sort_unstable();
    let pools = uncertain.chunk_by(|a, b| a.0 == b.0).map(|alike| Pool {
        members: alike.iter().map(|member| member.1).collect(),
        used: 0,
    });
    pools.collect()
}
