//! Follows one value: which replicas lacked it and why, and where it vanished.

use ringsim_store::protocol::Progress;
use ringsim_store::protocol::trace::Why;
use ringsim_store::time::{MICROSECOND, MILLISECOND, Nanos};
use ringsim_store::{Message, MessageKind, Object, Sibling};

use super::case::Case;
use super::record::{Birth, Change, Flight, Vnode, has};
use super::words::{blame, length, removal};
use crate::words::seconds;

/// The first merge that did away with a value.
pub(super) struct Defeat<'a> {
    pub at: Nanos,
    /// Where, as in `by primary p3 on node 2, when handoff brought "x"`.
    pub place: String,
    pub winner: &'a Sibling,
    pub rule: Rule<'a>,
}

/// Why a merge did away with a value.
#[derive(Clone, Copy)]
pub(super) enum Rule<'a> {
    /// A write whose context covered it replaced it, as is meant to happen.
    Replaced,
    /// Its coordinator gave it a counter that it had given this write before.
    Reissued(&'a Birth),
    /// With `last_write_wins`, whatever arrives later is kept.
    Arrival,
    /// Without `allow_mult`, the later timestamp of two concurrent values is kept.
    Timestamp,
    /// The other version's clock covered it, although no client had replaced it.
    Covered,
}

impl Birth {
    pub fn is_in(&self, object: Option<&Object>) -> bool {
        (self.sibling.as_ref()).is_some_and(|sibling| has(object, sibling.vtag))
    }

    pub fn is_dropped_by(&self, change: &Change) -> bool {
        (self.is_in(change.before.as_ref()) || self.is_in(change.incoming.as_ref()))
            && !self.is_in(change.after.as_ref())
    }
}

impl<'a> Case<'a> {
    /// The first merge, at a vnode or in a read, that was given a value and did not keep it.
    pub fn defeat(&self, birth: &Birth) -> Option<Defeat<'a>> {
        if self.record.changes[birth.change]
            .after
            .as_ref()?
            .crdt()
            .is_some()
        {
            // The states of a data type are joined, and never chosen between.
            return None;
        }
        let mut merges = self.record.changes[birth.change..].iter().filter(|it| {
            matches!(
                it.why,
                Why::Coordinated | Why::Replicated | Why::Repaired | Why::Received
            )
        });
        let change = merges.find(|it| birth.sibling.is_none() || birth.is_dropped_by(it));
        let until = change.map_or(Nanos::MAX, |change| change.at);
        let (at, place, kept) = self.defeat_in_read(birth, until).or_else(|| {
            let change = change?;
            let when = match (&change.incoming, birth.sibling.is_some()) {
                (Some(incoming), _) => {
                    let (carrier, copy) = (self.carrier(change), self.copy(Some(incoming)));
                    match birth.is_in(Some(incoming)) {
                        true => format!(
                            "which got it by {carrier} and kept {}",
                            self.copy(change.after.as_ref())
                        ),
                        false => format!("when {carrier} brought it {copy}"),
                    }
                }
                (None, true) => "when it coordinated the other write".to_owned(),
                (None, false) => "which coordinated it".to_owned(),
            };
            let place = format!("by {}, {when}", self.vnode(change.vnode, change.at));
            Some((change.at, place, change.after.as_ref()?))
        })?;
        let replaces = |sibling: &&Sibling| {
            let rival = self
                .record
                .birth(sibling)
                .filter(|it| it.change > birth.change);
            rival
                .zip(birth.dot)
                .is_some_and(|(rival, dot)| rival.context.covers(dot))
        };
        let replacement = kept.siblings().iter().find(replaces);
        let props = &self.record.props;
        let is_overwrite = change.is_some_and(|it| it.at == at && it.why != Why::Received);
        let rule = match (self.earlier_use(birth, kept), replacement) {
            (_, Some(_)) => Rule::Replaced,
            _ if props.last_write_wins && is_overwrite => Rule::Arrival,
            (Some(earlier), _) => Rule::Reissued(earlier),
            _ if !props.allow_mult && kept.siblings()[0].modified >= birth.modified => {
                Rule::Timestamp
            }
            _ => Rule::Covered,
        };
        let winner = replacement.or(kept.siblings().last())?;
        Some(Defeat {
            at,
            place,
            winner,
            rule,
        })
    }

    fn defeat_in_read(&self, birth: &Birth, until: Nanos) -> Option<(Nanos, String, &'a Object)> {
        let record = self.record;
        let reads = record.decisions.iter().filter(|it| !it.write);
        let mut reads = reads.filter(|it| (birth.at..until).contains(&it.at));
        reads.find_map(|read| {
            let kept = read.response.object().filter(|it| !birth.is_in(Some(it)))?;
            let mut answered = read.replicas.iter().filter(|(_, answered)| *answered);
            let offered = |vnode| record.reply(read.strand, vnode).and_then(|it| it.1);
            answered.find(|(replica, _)| birth.is_in(offered((*replica).into())))?;
            let place = format!(
                "when a read through node {} merged its replicas' answers",
                read.node
            );
            Some((read.at, place, kept))
        })
    }

    /// An earlier write to which the same actor gave the same counter, if that made a value of
    /// `kept` cover this one before the two had met.
    fn earlier_use(&self, birth: &Birth, kept: &Object) -> Option<&'a Birth> {
        let mut rivals = kept
            .siblings()
            .iter()
            .filter_map(|it| self.record.birth(it));
        let dot = birth.dot.filter(|dot| {
            rivals.any(|rival| {
                let first = self.record.changes[rival.change].after.as_ref();
                rival.change < birth.change && first.is_some_and(|it| it.clock().covers(*dot))
            })
        })?;
        let mut earlier = self
            .record
            .births
            .iter()
            .take_while(|it| it.change < birth.change);
        earlier.find(|it| it.dot == Some(dot))
    }

    /// How far two timestamps were apart, and the skew if it turned their order round.
    pub fn margin(&self, loser: &Birth, winner: &Sibling) -> String {
        let lead = winner.modified.saturating_sub(loser.modified) * MICROSECOND;
        let mut text = format!("later by {}", length(lead));
        if let Some(winner) = self.record.birth(winner).filter(|it| it.at < loser.at) {
            let skewed = [winner, loser].into_iter();
            let clocks = skewed
                .filter(|it| it.skew.unsigned_abs() >= MILLISECOND)
                .map(|it| {
                    let way = if it.skew > 0 { "ahead" } else { "behind" };
                    let by = length(it.skew.unsigned_abs());
                    format!("the clock that stamped {} was {by} {way}", self.writer(it))
                });
            let clocks: Vec<_> = clocks.collect();
            if !clocks.is_empty() {
                text += &format!(", although it was written first: {}", clocks.join(", and "));
            }
        }
        text
    }

    /// Why `vnode` did not have a value at an instant, as a clause.
    pub fn lack(&self, vnode: Vnode, birth: &Birth, time: Nanos) -> String {
        let record = self.record;
        let mut past = record.changes_until(time).iter().rev();
        if let Some(change) = past.find(|it| it.vnode == vnode && birth.is_dropped_by(it)) {
            return match change.why {
                Why::Coordinated | Why::Replicated | Why::Repaired | Why::Received => {
                    format!("it had discarded it in a merge at {}", seconds(change.at))
                }
                why => format!("at {} it {}", seconds(change.at), removal(why)),
            };
        }
        if birth.at > time {
            return "the write had not been stored anywhere yet".to_owned();
        }
        let flights = record.flights.iter().filter(|it| it.strand == birth.strand);
        let refused = |it: &Flight| {
            matches!(
                it.message,
                Message::Written {
                    progress: Progress::Failed,
                    ..
                }
            )
        };
        if flights.clone().any(|it| it.is_from(vnode) && refused(it)) {
            return "its disk had refused the write".to_owned();
        }
        let mut puts = flights.filter(|it| it.kind() == MessageKind::Put);
        match puts.clone().find(|it| it.is_to(vnode, MessageKind::Put)) {
            Some(put) if put.arrived_by(time) => "the write was waiting for its disk".to_owned(),
            Some(put) => format!("the write that was sent to it {}", self.mishap(put, time)),
            None => {
                let same = puts.find(|it| it.message.partition() == Some(vnode.partition));
                let coordinator = Some(birth.vnode).filter(|it| it.partition == vnode.partition);
                let instead = same.map(|put| put.to).or(coordinator.map(|it| it.node));
                self.never_sent(
                    vnode,
                    instead.map(|node| Vnode { node, ..vnode }),
                    birth,
                    time,
                )
            }
        }
    }

    /// Why a write went to `instead`, or nowhere, and not to `vnode`.
    fn never_sent(
        &self,
        vnode: Vnode,
        instead: Option<Vnode>,
        birth: &Birth,
        time: Nanos,
    ) -> String {
        let record = self.record;
        if !record.is_primary(vnode, time) {
            let owner = record.ring_at(time).owner(vnode.partition);
            let fault = self.obstacle(vnode.node, owner, &(time..=time));
            return format!(
                "it was only standing in for node {owner}, which looked down{}, and was never sent the write; a fallback starts empty",
                blame(fault)
            );
        }
        if !record.is_primary(vnode, birth.at) {
            let owner = record.ring_at(birth.at).owner(vnode.partition);
            let changes = ["force_remove", "replace", "leave", "join"];
            let faults = self.faults_during(&(birth.at..=time));
            let fault = faults.filter(|it| changes.contains(&&*it.kind)).last();
            return format!(
                "it had taken the partition over from node {owner}{}, starting empty, and no transfer or repair had brought it the key",
                blame(fault)
            );
        }
        let fault = self.obstacle(birth.vnode.node, vnode.node, &(birth.at..=birth.at));
        let went = instead.map_or_else(
            || "so it was left out".to_owned(),
            |it| {
                format!(
                    "so its copy went to {}, and handoff had not brought it back",
                    self.vnode(it, birth.at)
                )
            },
        );
        format!(
            "node {} had looked down when the write was made{}, {went}",
            vnode.node,
            blame(fault)
        )
    }
}
