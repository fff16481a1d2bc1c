//! Every run within a bound, on the store's own nodes and under the checks' own definitions.
//!
//! A [`Cluster`] holds all that the searches on one stage have worked out, and a [`Search`] goes
//! through the states of one bound, the cheapest first.

mod flow;
mod frontier;
mod moves;
mod nodes;
mod pool;
mod script;
mod state;
mod story;
mod tally;
#[cfg(test)]
mod tests;

use ringsim_store::props::Props;
use ringsim_store::protocol::Timer;
use ringsim_store::protocol::entropy::Range;
use ringsim_store::ring::{NodeSet, Replica};
use ringsim_store::time::MILLISECOND;
use ringsim_store::{Cause, Key, Object, OpId};

use super::bound::Scope;
use super::faults::{Faults, Kind};
use super::stage::{Cast, Stage, Verb};
use crate::scenario::{Action, Check, Scenario, timing_of};
use crate::script::Engines;
use crate::world::World;
use flow::Flow;
pub(super) use frontier::{Find, Search, Wanted};
use moves::Move;
use nodes::{Input, Nodes};
use pool::{Ix, Pool};
use state::{Alarm, State, Troubles};
use story::Stories;

/// The most requests of a bound.
pub const REQUESTS: u8 = 12;
/// The `timing` of every counterexample, which decides the first leader and when each node ticks.
const TIMING: u64 = 1;

type Lookup<K, V> = hashbrown::HashMap<K, V, rustc_hash::FxBuildHasher>;

/// A set of the built-in checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Checks(u32);

impl Checks {
    fn of(check: &Check) -> Checks {
        let at = Check::ALL.iter().position(|it| it == check);
        Checks(at.map_or(0, |at| 1 << at))
    }

    /// Those that read the final state.
    fn of_the_end() -> Checks {
        use Check::*;
        Checks::from_iter(&[NoLostWrites, NoLostUpdates, Converges, CountersExact])
    }

    fn within(scope: Scope) -> Checks {
        Checks::from_iter(Check::ALL.iter().filter(|it| scope.has(it)))
    }

    fn and(self, other: Checks) -> Checks {
        Checks(self.0 & other.0)
    }

    fn or(self, other: Checks) -> Checks {
        Checks(self.0 | other.0)
    }

    fn but(self, other: Checks) -> Checks {
        Checks(self.0 & !other.0)
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn iter(self) -> impl Iterator<Item = Check> {
        let all = (0..).zip(Check::ALL);
        all.filter(move |it| self.0 >> it.0 & 1 == 1).map(|it| it.1)
    }
}

impl<'a> FromIterator<&'a Check> for Checks {
    fn from_iter<I: IntoIterator<Item = &'a Check>>(checks: I) -> Checks {
        (checks.into_iter().map(Checks::of)).fold(Checks::default(), Checks::or)
    }
}

/// The draws of a request.
fn cause_of(op: OpId) -> Cause {
    Cause(timing_of(Cause(u64::from(op.0) + 1)))
}

/// The states of one stage's nodes and clients, and the transitions between them.
pub(super) struct Cluster {
    stage: Stage,
    cast: Cast,
    key: Key,
    props: Props,
    primaries: Vec<Replica>,
    /// For each of the stage's calls, its action as each operation.
    steps: Vec<Vec<Action>>,
    has_ensembles: bool,
    /// Off only in the test that shows what it is safe to leave out.
    reduces: bool,
    nodes: Nodes,
    stories: Stories,
    troubles: Pool<Troubles>,
    /// By story, call and context: the request as a happening, and as an input.
    requests: Lookup<(Ix, u8, Option<u8>), (Ix, Ix)>,
    /// By story and final copies.
    endings: Lookup<(Ix, Vec<Option<Object>>), Checks>,
    /// By the states of the primaries' nodes.
    entropies: Lookup<Vec<Ix>, bool>,
    first: State,
}

impl Cluster {
    /// For searches that cause some of `faults`.
    pub fn new(stage: &Stage, faults: Faults) -> Cluster {
        Cluster::reducing(stage, faults, true)
    }

    fn reducing(stage: &Stage, faults: Faults, reduces: bool) -> Cluster {
        let scenario = Scenario {
            timing: Some(TIMING),
            ..stage.scenario().clone()
        };
        let (key, props, catalog) = (stage.key(), stage.props(), scenario.catalog());
        let mut world = World::new(&scenario, scenario.seed, Engines::default());
        if props.consistent {
            world.found(&[Range::of(&key, &scenario.cluster.ring(), &catalog)]);
        }
        let flushes = !faults.has(Kind::PowerOff) || world.config().sync_every < MILLISECOND;
        let mut nodes = Nodes::new(key.clone(), world.config().clone(), flushes, reduces);
        let all = NodeSet::first(scenario.cluster.nodes);
        let mut first = State {
            nodes: all
                .iter()
                .map(|it| nodes.add(world.node(it).clone()))
                .collect(),
            ..State::default()
        };
        first
            .alarms
            .extend(world.pulses().map(|(at, node, strand)| Alarm {
                at,
                node: node.index() as u8,
                input: nodes.input(Input::Timer(strand, Timer::Pulse)),
            }));
        first.alarms.sort_unstable();
        let (cast, mut troubles) = (stage.cast(), Pool::default());
        troubles.intern(Troubles::default());
        let actions =
            |call| (1..=usize::from(REQUESTS) + 2).map(move |it| stage.step(call, it, None).action);
        let mut cluster = Cluster {
            primaries: world.node(cast.leads[0]).primaries(&key).collect(),
            steps: stage
                .calls
                .iter()
                .map(|&it| actions(it).collect())
                .collect(),
            stage: stage.clone(),
            stories: Stories::new(key.clone(), catalog, stage.has(Verb::Update)),
            has_ensembles: props.consistent,
            requests: Lookup::default(),
            endings: Lookup::default(),
            entropies: Lookup::default(),
            cast,
            key,
            props,
            reduces,
            nodes,
            troubles,
            first,
        };
        if !cluster.has_ensembles {
            cluster.start_vnodes();
        }
        cluster
    }

    /// Otherwise the order in which they are first used would tell states apart.
    fn start_vnodes(&mut self) {
        let (mut flow, mut ends) = (Flow::new(self.first.clone(), 0), Vec::new());
        self.signal(&mut flow, self.cast.leads[0], nodes::Signal::Mend);
        self.drain(flow, &mut ends);
        self.first = ends.swap_remove(0).state;
    }

    /// The moves that write the key and read it, with nothing in their way.
    fn primer(&self) -> Vec<Move> {
        let call =
            |wanted: fn(Verb) -> bool| self.stage.calls.iter().position(|it| wanted(it.verb));
        let read = call(|it| it == Verb::Get);
        let write = call(|it| matches!(it, Verb::Put | Verb::Add | Verb::Update));
        let ask = |call: usize| Move::Ask {
            via: self.cast.leads[0].index() as u8,
            call: call as u8,
            context: None,
        };
        [write, read].into_iter().flatten().map(ask).collect()
    }

    /// The work that has been done, counted so that a unit takes about as long whatever it was.
    pub fn work(&self) -> u64 {
        let made = (self.nodes.made() + self.entropies.len() * self.primaries.len()) as u64;
        let made = made * (40 + self.node_bytes() / 150);
        self.nodes.count + made + self.nodes.collisions() * 3 + self.stories.judged * 150
    }

    /// How many inputs nodes have been given.
    pub fn transitions(&self) -> u64 {
        self.nodes.count
    }

    /// About how much memory it holds.
    fn bytes(&self) -> u64 {
        let small =
            self.nodes.made() + self.nodes.inputs.len() + self.stories.len() + self.endings.len();
        let parts = self.nodes.disks.len() + self.nodes.processes.len();
        parts as u64 * self.node_bytes() + small as u64 * 150
    }

    fn node_bytes(&self) -> u64 {
        2600 + 12 * u64::from(self.stage.scenario().cluster.ring_size)
    }
}
