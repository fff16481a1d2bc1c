//! The shapes that random scripts have.

use rand::RngExt;
use rand::seq::IndexedRandom;
use ringsim_store::ring::NodeId;

use super::{CLIENTS, Script, Turn};
use crate::scenario::Messages;
use crate::verify::faults::{Faults, Kind};
use crate::verify::stage::{HOP, Verb};

impl Script<'_> {
    /// Takes the turns of the `nth` script. The plots that suit its faults come round in order.
    pub(super) fn plot(&mut self, nth: u64) {
        let mut plots: Vec<fn(&mut Self)> = vec![Self::ramble, Self::ramble];
        if !self.is_consistent {
            if self.faults == Faults::DELAY || self.faults.has(Kind::Stall) {
                plots.extend([Self::straggle as fn(&mut Self); 2]);
            }
            if self.faults.counted().next().is_some() {
                plots.push(Self::relapse);
            }
        }
        plots[(nth % plots.len() as u64) as usize](self);
    }

    /// Any turns, in any order. It first picks what it is made of, so that rare mixtures get their turn.
    fn ramble(&mut self) {
        let mut turns = vec![Turn::Read, Turn::Write, Turn::Release, Turn::Undo];
        turns.extend(self.faults.counted().map(Turn::Fault));
        let mut extra = vec![
            Turn::Read,
            Turn::Modify,
            Turn::Hold,
            Turn::Hold,
            Turn::Sleep,
            Turn::Sleep,
            Turn::Episode,
        ];
        extra.extend(&turns);
        extra.extend(
            self.faults
                .has(Kind::Stall)
                .then_some(Turn::Fault(Kind::Stall)),
        );
        extra.extend(self.stage.scans.iter().map(|&it| Turn::Scan(it)));
        if self.deletes {
            turns.extend([Turn::Delete, Turn::Sleep]);
        }
        for turn in extra {
            turns.extend(std::iter::repeat_n(turn, self.draws.random_range(0..3)));
        }
        if self.draws.random() {
            self.request(Verb::Put, None);
            self.pause(10 * HOP);
        }
        for name in CLIENTS {
            let mut read = self.step(Verb::Get, Some(name));
            read.background = None;
            self.steps.push(read);
        }
        for _ in 0..self.draws.random_range(8..40) {
            let turn = self.pick(&turns);
            self.take(turn);
        }
    }

    /// Some messages of one request are held up, while a few others go by.
    fn straggle(&mut self) {
        use Turn::*;
        self.bias = 0.0;
        if self.draws.random_bool(0.7) {
            self.request(Verb::Put, None);
            self.pause(10 * HOP);
        }
        // A forward, or its acknowledgement, is held up only once its poll has been answered.
        let (is_forward, leads) = (self.draws.random_bool(0.3), &self.cast.leads);
        let via = match is_forward {
            true => leads[leads.len() - 1],
            false => self.lead(),
        };
        let mut peers = Vec::from_iter(self.cast.leads.iter().copied().filter(|&it| it != via));
        if self.draws.random_bool(0.7) {
            peers = Vec::from_iter(peers.choose(&mut self.draws).copied());
        }
        let (mut from, mut to) = (self.cast.names([via]), self.cast.names(peers));
        let (erase, erasing) = match self.deletes {
            true => (Verb::Delete, Delete),
            false => (Verb::Put, Write),
        };
        let verb = self.pick(&[Verb::Get, Verb::Put, Verb::Put, erase]);
        let verb = if is_forward { Verb::Put } else { verb };
        self.request_via(verb, via);
        self.pause(HOP / 4 + if is_forward { 3 * HOP } else { 0 });
        if is_forward && self.draws.random() {
            std::mem::swap(&mut from, &mut to);
        }
        self.hold_up(Messages {
            from,
            to,
            ..Messages::default()
        });
        self.pause(10 * HOP);
        self.down.extend((self.cast.leads.len() > 1).then_some(via));
        let turns = [
            (Read, 0.5),
            (Nap, if is_forward { 0.5 } else { 0.2 }),
            (erasing, if verb == Verb::Delete { 0.3 } else { 0.9 }),
            (Nap, 0.9),
            (Read, 0.8),
            (Release, 1.0),
            (Nap, 0.5),
            (Read, 0.8),
            (Write, 0.5),
        ];
        for (turn, chance) in turns {
            if self.draws.random_bool(chance) {
                self.take(turn);
            }
        }
        self.down.clear();
        if self.draws.random_bool(0.4) {
            self.request_via(Verb::Put, via);
        }
    }

    /// A node has a fault while its last writes are late at a peer. Then both write again.
    fn relapse(&mut self) {
        let (via, peer) = (self.suspect, self.pick(&self.cast.leads));
        self.request_via(Verb::Put, via);
        self.pause(10 * HOP);
        if via != peer {
            self.hold_up(Messages {
                from: self.cast.names([via]),
                to: self.cast.names([peer]),
                ..Messages::default()
            });
        }
        for _ in 0..self.draws.random_range(1..=2) {
            let deletes = self.deletes && self.draws.random_bool(0.3);
            self.request_via(if deletes { Verb::Delete } else { Verb::Put }, via);
            self.pause(10 * HOP);
        }
        let kind = self.pick(&Vec::from_iter(self.faults.counted()));
        self.bias = 0.9;
        self.take(Turn::Fault(kind));
        for node in [peer, via, via, via] {
            if self.draws.random() {
                self.take(Turn::Undo);
            }
            if !self.down.contains(&node) && self.draws.random_bool(0.8) {
                self.request_via(Verb::Put, node);
                self.pause(10 * HOP);
            }
        }
    }

    fn request_via(&mut self, verb: Verb, via: NodeId) {
        let mut step = self.step(verb, None);
        step.via = Some(self.cast.name(via));
        self.steps.push(step);
    }
}
