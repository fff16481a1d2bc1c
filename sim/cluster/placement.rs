//! Users' madsim nodes on the cluster's machines, and passing those machines' faults on to them.

use std::cell::RefCell;

use madsim::net::NetSim;
use madsim::runtime::Handle;
use madsim::task::NodeId as GuestId;
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::{Map, Set};

use crate::run::Sim;
use crate::scenario::Error;
use crate::world::{State, World};

/// Which madsim node is on which machine.
#[derive(Default)]
pub(super) struct Placement {
    /// Each with its machine, as it was when the node last met its faults.
    guests: RefCell<Map<GuestId, Machine>>,
    /// The links that have been clogged from here. Any others are the user's.
    clogged: RefCell<Set<(GuestId, GuestId)>>,
}

/// As much of a machine as a madsim node on it can notice.
#[derive(Clone, Copy, PartialEq)]
struct Machine {
    id: NodeId,
    state: State,
    /// Tells a machine that was killed and started within one instant from one that ran on.
    deaths: u32,
    blocked: NodeSet,
}

impl Machine {
    fn of(world: &World, id: NodeId) -> Machine {
        Machine {
            id,
            state: world.state(id),
            deaths: world.deaths(id),
            blocked: world.blocked_from(id),
        }
    }
}

impl Placement {
    /// Puts `guest` on a machine, where it meets the faults that are in force.
    pub fn add(&self, sim: &Sim, guest: GuestId, id: NodeId) -> Result<(), Error> {
        if sim.world().state(id) == State::Absent {
            let error = Error::new(format!("there is no node {id}"));
            return Err(error.with_help("a new node has to join first"));
        }
        // madsim has no other name for the node that runs the test itself.
        if guest.to_string() == "0" {
            let error = Error::new("madsim's main node cannot be placed: it cannot be killed");
            return Err(error.with_help("make a node with `Handle::current().create_node()`"));
        }
        if let Some(home) = self.machine_of(guest).filter(|&home| home != id) {
            let message = format!("madsim's node {guest} is already on machine {home}");
            return Err(Error::new(message));
        }
        let running = Machine {
            state: State::Running,
            ..Machine::of(&sim.world(), id)
        };
        self.guests.borrow_mut().entry(guest).or_insert(running);
        self.pass_on(sim);
        Ok(())
    }

    /// The machine of a madsim node, if it has been placed.
    pub fn machine_of(&self, guest: GuestId) -> Option<NodeId> {
        self.guests.borrow().get(&guest).map(|machine| machine.id)
    }

    /// Passes on whatever has happened to the machines. Returns whether anything had.
    pub fn follow(&self, sim: &Sim) -> bool {
        let is_stale = |seen: &Machine| *seen != Machine::of(&sim.world(), seen.id);
        let has_changed = self.guests.borrow().values().any(is_stale);
        if has_changed {
            self.pass_on(sim);
        }
        has_changed
    }

    fn pass_on(&self, sim: &Sim) {
        let mut changes = Vec::new();
        for (&guest, seen) in self.guests.borrow_mut().iter_mut() {
            let now = Machine::of(&sim.world(), seen.id);
            changes.push((guest, std::mem::replace(seen, now), now));
        }
        self.clog_links();
        // A restart calls the user's `init`, which may use the cluster, so nothing is borrowed.
        for (guest, before, now) in changes {
            change_process(guest, before, now);
        }
    }

    fn clog_links(&self) {
        let (guests, mut clogged) = (self.guests.borrow(), self.clogged.borrow_mut());
        let network = NetSim::current();
        for (&from, sender) in guests.iter() {
            for (&to, receiver) in guests.iter() {
                match sender.blocked.contains(receiver.id) {
                    true if clogged.insert((from, to)) => network.clog_link(from, to),
                    false if clogged.swap_remove(&(from, to)) => network.unclog_link(from, to),
                    _ => {}
                }
            }
        }
    }
}

/// Does to a madsim node what has been done to its machine's process.
fn change_process(guest: GuestId, before: Machine, now: Machine) {
    let madsim = Handle::current();
    let has_lived_on =
        before.state.is_alive() && now.state.is_alive() && before.deaths == now.deaths;
    // Also before a kill, or madsim would drop the frozen tasks while it holds its own locks.
    if before.state == State::Paused && !(has_lived_on && now.state == State::Paused) {
        madsim.resume(guest);
    }
    if before.state.is_alive() && !has_lived_on {
        madsim.kill(guest);
    }
    if now.state.is_alive() && !has_lived_on {
        madsim.restart(guest);
    }
    if now.state == State::Paused {
        madsim.pause(guest);
    }
}
