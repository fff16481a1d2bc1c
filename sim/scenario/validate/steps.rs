//! Steps, checked in the order in which they run.

use ringsim_store::{Catalog, Set, ring::NodeSet};

use super::{
    Checked, declared, node_ref,
    payload::{expects_refusal, job, operation},
    refuse, require, within_limit,
};
use crate::scenario::{
    Action, IndexQuery, NodeRef, Scenario, Step, StepExpect, Until, Wait, limits,
    problem::{Problem, Within, suggest},
    source::join,
};

const NAME_A_NODE: &str = "write a number or a role";

/// Checks a scenario's steps, and gives every node that it ever has.
pub(super) fn check(scenario: &Scenario, catalog: &Catalog) -> Result<NodeSet, Problem> {
    let mut walk = Walk {
        whole: Some((scenario, catalog)),
        nodes: NodeSet::first(scenario.cluster.nodes),
        ..Walk::default()
    };
    walk.list(&scenario.steps, 1, 0).within("steps")?;
    Ok(walk.nodes)
}

/// Checks what can be known of a step without the steps before it.
pub(in crate::scenario) fn lone_step(step: &Step) -> Checked {
    Walk::default().step(step, 1, 0)
}

/// What the steps so far have brought about.
#[derive(Default)]
struct Walk<'a> {
    whole: Option<(&'a Scenario, &'a Catalog)>,
    nodes: NodeSet,
    contexts: Set<&'a str>,
    backgrounds: Set<&'a str>,
    backups: Set<&'a str>,
    count: u64,
    waited_seconds: f64,
}

impl<'a> Walk<'a> {
    /// `times` is how often the steps run, and `depth` how many steps they are within.
    fn list(&mut self, steps: &'a [Step], times: u64, depth: usize) -> Checked {
        let mut numbered = (1..).zip(steps);
        numbered.try_for_each(|(number, step)| self.step(step, times, depth).within(number))
    }

    fn step(&mut self, step: &'a Step, times: u64, depth: usize) -> Checked {
        self.size(step, times, depth)?;
        shared_keys(step)?;
        own_keys(&step.action)?;
        if let (Action::Mapred { job: written, .. }, false) = (&step.action, expects_refusal(step))
        {
            job(written)?;
        }
        if let Some((scenario, catalog)) = self.whole {
            self.nodes(step, scenario)?;
            target(step, scenario, catalog)?;
            self.names(step)?;
        }
        if let Action::Repeat {
            times: again,
            steps,
        } = &step.action
        {
            let times = times.saturating_mul(*again);
            within_limit("times", "steps", times, limits::STEPS)?;
            self.list(steps, times, depth + 1).within("steps")?;
        }
        for (number, during) in (1..).zip(step.action.during()) {
            let checked = self.list(&during.steps, times, depth + 1);
            checked.within(format_args!("during.{number}.steps"))?;
        }
        Ok(())
    }

    fn size(&mut self, step: &Step, times: u64, depth: usize) -> Checked {
        if depth > limits::NESTING {
            let most = limits::NESTING;
            let message = format!("steps are nested past the limit of {most} levels");
            return Err(Problem::new("", message));
        }
        let weight = match &step.action {
            Action::Fill(fill) => fill.count,
            _ => 1,
        };
        self.count = self.count.saturating_add(times.saturating_mul(weight));
        within_limit("count", "steps", self.count, limits::STEPS)?;
        if let (Action::Wait(Wait::For(time)), None) = (&step.action, &step.background) {
            self.waited_seconds += times as f64 * time.low.as_secs_f64();
        }
        require(
            self.waited_seconds <= limits::SIMULATED_TIME.as_secs_f64(),
            "for",
            "the waits add up past the limit of 3650d of simulated time",
        )
    }

    fn nodes(&mut self, step: &Step, scenario: &Scenario) -> Checked {
        let (key, newcomers) = match &step.action {
            Action::Join { node } => ("node", node.as_slice()),
            Action::Replace { with, .. } => ("with", std::slice::from_ref(with)),
            _ => ("", &[][..]),
        };
        for newcomer in newcomers {
            match newcomer {
                NodeRef::Number(node) if (1..=limits::NODES).contains(&node.0) => {
                    self.nodes.insert(*node)
                }
                _ => return Err(Problem::new(key, "a new node is named by its number")),
            };
        }
        let via = ("via", step.via.as_slice());
        for (key, listed) in step.action.nodes().into_iter().chain([via]) {
            let check = |node| node_ref(node, &scenario.cluster, &self.nodes);
            listed.iter().try_for_each(check).within(key)?;
        }
        let partition = match &step.action {
            Action::Wipe { partition, .. } | Action::Repair { partition, .. } => *partition,
            Action::Disk(disk) => disk.partition,
            _ => None,
        };
        hardware(step, scenario)?;
        let size = scenario.cluster.ring_size;
        if partition.is_some_and(|partition| partition >= size) {
            let advice = format!("partitions are numbered from 0 to {}", size - 1);
            return refuse("partition", "there is no such partition", advice);
        }
        Ok(())
    }

    fn names(&mut self, step: &'a Step) -> Checked {
        if let Some(name) = step
            .action
            .context()
            .filter(|it| !self.contexts.contains(it))
        {
            let message = format!("no earlier step saves the context `{name}`");
            let fix = format!("add `save = \"{name}\"` to an earlier get or put");
            return refuse("context", message, or_guess(&fix, name, &self.contexts));
        }
        let backup = step.name.as_deref().unwrap_or_default();
        match &step.action {
            Action::Wait(Wait::Until(Until::Background(name)))
                if !self.backgrounds.contains(&**name) =>
            {
                let states = ["detection", "handoff", "quiet"];
                let known: Vec<_> = states.iter().chain(&self.backgrounds).collect();
                let message = format!("`{name}` is neither a state nor an earlier background step");
                return refuse("until", message, suggest(name, &known));
            }
            Action::Backup => drop(self.backups.insert(backup)),
            Action::Restore if !self.backups.contains(backup) => {
                let advice = or_guess("add a `backup` step", backup, &self.backups);
                return refuse("name", "no earlier step takes this backup", advice);
            }
            _ => {}
        }
        self.contexts.extend(step.action.save());
        self.backgrounds.extend(step.background.as_deref());
        Ok(())
    }
}

fn hardware(step: &Step, scenario: &Scenario) -> Checked {
    match &step.action {
        Action::Fill(fill) => super::value_size(fill.value_size),
        Action::Cpu(_)
            if scenario
                .machines
                .as_ref()
                .is_none_or(|it| it.cores.is_none()) =>
        {
            refuse(
                "do",
                "work takes no time here, so there is no CPU to slow",
                "add [machines] with cores = 4",
            )
        }
        Action::Cpu(cpu) if cpu.speed.0 < limits::CPU_SPEED => {
            let message = format!("a CPU keeps at least {} of its speed", limits::CPU_SPEED);
            refuse("speed", message, "to stop a node, use `pause`")
        }
        _ => Ok(()),
    }
}

fn or_guess(fix: &str, name: &str, names: &Set<&str>) -> String {
    match Vec::from_iter(names).as_slice() {
        [] => fix.to_owned(),
        names => format!("{fix}, or {}", suggest(name, names)),
    }
}

fn target(step: &Step, scenario: &Scenario, catalog: &Catalog) -> Checked {
    if expects_refusal(step) {
        return Ok(());
    }
    let bucket_type = scenario.target(step).0;
    declared(scenario, bucket_type)?;
    if let Action::Update { op, .. } = &step.action {
        let props = catalog.type_props(bucket_type.map(str::as_bytes));
        operation(op, props.and_then(|props| props.datatype))?;
    }
    Ok(())
}

fn shared_keys(step: &Step) -> Checked {
    let changes_members = step.action.changes_members();
    let is_operators = changes_members
        || matches!(
            step.action,
            Action::Props { .. } | Action::Backup | Action::Restore
        );
    let has_timeout = step.client_timeout.is_some() && !changes_members;
    for (key, is_given) in [
        ("via", step.via.is_some() && !is_operators),
        ("client", step.client.is_some()),
        ("params", step.params != Default::default()),
        ("client_timeout", has_timeout),
    ] {
        if is_given && !step.is_request() {
            let name = step.action.name();
            let message = format!("`{name}` is not a request, so it takes no `{key}`");
            return refuse(key, message, "remove it");
        }
    }
    if step.via == Some(NodeRef::Rest) {
        return refuse("via", "a request goes to one node", NAME_A_NODE);
    }
    if let Some(name) = &step.background
        && !matches!(name.parse(), Ok(Until::Background(_)))
    {
        let message = format!("`{name}` is a state that `wait` knows");
        return refuse("background", message, "pick another name");
    }
    let has_room = step.params.max_results != Some(0);
    require(
        has_room,
        "params.max_results",
        "a page needs room for 1 result",
    )?;
    (step.expect.iter()).try_for_each(|expect| expectation(expect, &step.action).within("expect"))
}

fn expectation(expect: &StepExpect, action: &Action) -> Checked {
    let fits = expect.replicas.is_none() || *action == Action::Peek;
    require(fits, "replicas", "only `peek` answers with replicas")?;
    let mut numbered = (1..).zip(&expect.any_of);
    numbered.try_for_each(|(number, one)| expectation(one, action).within(join("any_of", number)))
}

fn own_keys(action: &Action) -> Checked {
    let needs = |key: &str, example: &str| {
        let message = format!("`{}` needs `{key}`", action.name());
        refuse(key, message, format!("write {key} = {example}"))
    };
    let selects_all = matches!(
        action,
        Action::Heal { .. }
            | Action::Link(_)
            | Action::Hold(_)
            | Action::Release(_)
            | Action::Drop(_)
    );
    for (key, listed) in action.nodes() {
        if listed.is_empty() && !selects_all {
            return refuse(key, format!("`{key}` names no node"), NAME_A_NODE);
        }
    }
    match action {
        Action::Put(put) if put.add.is_some() && !put.value.is_empty() => {
            Err(Problem::new("add", "a put takes either `value` or `add`"))
        }
        Action::Fill(fill) if fill.count == 0 => needs("count", "100"),
        Action::Fill(fill) => {
            let fits = fill.from.checked_add_unsigned(fill.count).is_some();
            require(fits, "from", "the keys' numbers would not fit in 64 bits")
        }
        Action::Index(query) if query.index.is_empty() => needs("index", "\"age_int\""),
        Action::Index(query) => index_bounds(query),
        Action::Search(search) if search.query.is_empty() => needs("query", "\"name_s:Ann\""),
        Action::Walk { links } if links.is_empty() => needs("links", "[[\"_\", \"friend\", true]]"),
        Action::Partition { groups, .. } => partition(groups),
        Action::Skew {
            by: None,
            rate: None,
            ..
        } => needs("by", "\"-30s\", or rate = 1.1"),
        Action::Release(release) => require(
            release.count != Some(0),
            "count",
            "a count of 0 would deliver nothing",
        ),
        Action::Link(link) => require(
            link.node.is_empty() || link.from.is_empty() && link.to.is_empty(),
            "node",
            "a link takes either `node`, or `from` and `to`",
        ),
        _ => Ok(()),
    }
}

fn index_bounds(query: &IndexQuery) -> Checked {
    match (&query.term, &query.range) {
        (None, None) if query.index == "$bucket" => Ok(()),
        (Some(_), None) | (None, Some(_)) => Ok(()),
        _ => {
            let message = "an index query takes exactly one of `term` and `range`";
            refuse("", message, "write term = \"x\" or range = [1, 100]")
        }
    }
}

fn partition(groups: &[Vec<NodeRef>]) -> Checked {
    if groups.is_empty() {
        let advice = "write groups = [[1, 2], \"rest\"]";
        return refuse("groups", "there are no groups", advice);
    }
    let mut listed = Set::default();
    if let Some(node) = groups.iter().flatten().find(|node| !listed.insert(*node)) {
        let message = format!("`{node}` is listed twice");
        return refuse("groups", message, "a node is in one group");
    }
    Ok(())
}
