//! The job that returns what its inputs hold, so that its answer can be checked.

use serde_json::{Value, json};

use super::functions::{Function, FunctionError, MapInput, SiblingView};
use super::{Action, Callee, Code, Inputs, Job, Phase};

/// A built-in that Riak does not have: its own value maps lose the key, and crash on siblings.
pub(super) const MAP_ROWS: (&str, &str) = ("ringsim", "map_rows");
const SORT: (&str, &str) = (super::erlang::MODULE, "reduce_sort");

/// Emits `[key, value]` for each sibling of an object that is not deleted. A tombstone among
/// them has the value `null`.
pub(super) fn map_rows(
    input: &MapInput<'_>,
    _: Option<&Value>,
) -> Result<Vec<Value>, FunctionError> {
    let shown = |bytes: &[u8]| {
        str::from_utf8(bytes).map_or_else(|_| json!({"hex": hex::encode(bytes)}), Value::from)
    };
    let siblings = input.object.map_or(&[][..], |object| &object.values);
    if siblings.iter().all(|sibling| sibling.deleted) {
        return Ok(Vec::new());
    }
    let value = |it: &SiblingView| {
        if it.deleted {
            Value::Null
        } else {
            shown(&it.data)
        }
    };
    Ok(siblings
        .iter()
        .map(|it| Value::from([shown(input.key), value(it)]))
        .collect())
}

impl Job {
    /// A job that returns `[key, value]` for each value of its inputs, perhaps through a reduce
    /// phase that sorts them. Bytes are text, or `{"hex": …}`.
    pub fn rows(inputs: Inputs, sorted: bool) -> Job {
        let callee = |(module, function): (&str, &str)| {
            let (module, function) = (module.into(), function.into());
            let code = Code::Given(Function::Erlang { module, function });
            Callee { code, arg: None }
        };
        let map = Phase {
            action: Action::Map(callee(MAP_ROWS)),
            keep: !sorted,
        };
        let sort = sorted.then(|| Phase {
            action: Action::Reduce(callee(SORT)),
            keep: true,
        });
        Job {
            inputs,
            phases: [map].into_iter().chain(sort).collect(),
            timeout: super::parse::DEFAULT_TIMEOUT,
        }
    }

    /// Whether the job's phases are those of [`Job::rows`].
    pub fn gives_rows(&self) -> bool {
        let calls = |callee: &Callee, name| matches!(&callee.code, Code::Given(Function::Erlang { module, function }) if (&**module, &**function) == name);
        let maps = |phase: &Phase| matches!(&phase.action, Action::Map(it) if calls(it, MAP_ROWS));
        let sorts = |phase: &Phase| matches!(&phase.action, Action::Reduce(it) if calls(it, SORT));
        match &self.phases[..] {
            [map] => maps(map) && map.keep,
            [map, sort] => maps(map) && !map.keep && sorts(sort) && sort.keep,
            _ => false,
        }
    }
}
