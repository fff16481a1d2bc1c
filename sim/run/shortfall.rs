//! How a step's answer falls short of what it was expected to be.

use std::collections::BTreeMap;

use ringsim_store::time::Nanos;
use serde_json::{Value, json};

use super::{Answer, Sim};
use crate::scenario::{Blob, Error, Expected, Step, StepExpect, Time};

/// The most items that a message lists.
const SHOWN: usize = 8;

impl Sim {
    /// How `answer` falls short of `expect`, in words; `None` if it does not.
    pub(super) fn shortfall(
        &self,
        step: &Step,
        expect: &StepExpect,
        answer: &Answer,
        elapsed: Nanos,
    ) -> Result<Option<String>, Error> {
        let own = outcome_shortfall(expect, answer).or_else(|| items_shortfall(expect, answer));
        if own.is_some() {
            return Ok(own);
        }
        if let Some(limit) = expect.within.filter(|limit| elapsed > limit.nanos()) {
            let elapsed = *Time::from_nanos(elapsed);
            return Ok(Some(format!(
                "expected it within {limit}, but it took {elapsed:?}"
            )));
        }
        if let Some(expected) = &expect.replicas {
            let mut same = expected.len() == answer.replicas.len();
            for (wanted, (partition, node, kind, values)) in expected.iter().zip(&answer.replicas) {
                same &= (wanted.0, wanted.2) == (*partition, *kind)
                    && (self.nodes_of(step, std::slice::from_ref(&wanted.1))?).contains(*node)
                    && bag(wanted.3.iter().map(|value| &value.0)) == bag(values);
            }
            if !same {
                let (expected, got) = (json!(expected), json!(answer.replicas));
                return Ok(Some(format!("expected the replicas {expected}, got {got}")));
            }
        }
        let mut misses = Vec::new();
        for choice in &expect.any_of {
            match self.shortfall(step, choice, answer, elapsed)? {
                Some(miss) => misses.push(miss),
                None => return Ok(None),
            }
        }
        Ok((!misses.is_empty()).then(|| format!("none of `any_of` fits: {}", misses.join("; "))))
    }
}

fn outcome_shortfall(expect: &StepExpect, answer: &Answer) -> Option<String> {
    let got = answer.error.as_deref().unwrap_or(answer.outcome);
    match &expect.outcome {
        Some(outcome) if outcome != answer.outcome => {
            return Some(format!("expected {outcome}, got {got}"));
        }
        // An error returns nothing, which must not pass for "this is missing".
        None if answer.error.is_some() && expects_items(expect) => {
            return Some(format!("expected an answer, got {got}"));
        }
        _ => {}
    }
    let numbers = [
        ("need", expect.need, answer.need),
        ("got", expect.got, answer.got),
    ];
    numbers.into_iter().find_map(|(name, wanted, have)| {
        let wanted = wanted.filter(|&wanted| Some(wanted) != have.map(u64::from))?;
        Some(format!("expected {name} = {wanted}, got {got}"))
    })
}

fn expects_items(expect: &StepExpect) -> bool {
    let whole = expect.values.is_some() || expect.keys.is_some() || expect.count.is_some();
    whole || !expect.missing.is_empty()
}

fn items_shortfall(expect: &StepExpect, answer: &Answer) -> Option<String> {
    let keys: Vec<Value> = answer.keys.iter().map(Blob::to_json).collect();
    // A `peek` answers with each value that some replica holds.
    let held = answer.replicas.iter().flat_map(|replica| &replica.3);
    let held: BTreeMap<_, _> = held.map(|value| (spelling(value), value)).collect();
    let values: Vec<Value> = (answer.values.iter().chain(held.into_values()).cloned()).collect();
    if let Some(expected) = &expect.values {
        let expected: Vec<_> = expected.iter().map(|value| value.0.clone()).collect();
        if let Some(miss) = difference("values", &expected, &values) {
            return Some(miss);
        }
    }
    if let Some(expected) = &expect.keys {
        let expected: Vec<_> = expected.iter().map(Blob::to_json).collect();
        if let Some(miss) = difference("keys", &expected, &keys) {
            return Some(miss);
        }
    }
    if !(expect.contains.is_empty() && expect.missing.is_empty()) {
        let all = bag(keys.iter().chain(&values));
        let has = |item: &&Expected| all.contains_key(&spelling(&item.0));
        if let Some(item) = expect.contains.iter().find(|item| !has(item)) {
            return Some(format!("expected {} in the answer", item.0));
        }
        if let Some(item) = expect.missing.iter().find(has) {
            return Some(format!("expected no {} in the answer", item.0));
        }
    }
    let count = keys.len().max(values.len()) as u64;
    if let Some(expected) = expect.count.filter(|&expected| expected != count) {
        return Some(format!("expected {expected} results, got {count}"));
    }
    let got = answer.result.as_ref().unwrap_or(&Value::Null);
    let expected = expect.result.as_ref();
    let expected = expected.filter(|expected| canonical(expected) != canonical(got))?;
    Some(format!("expected the result {expected}, got {got}"))
}

fn difference(what: &str, expected: &[Value], got: &[Value]) -> Option<String> {
    let (wanted, have) = (bag(expected), bag(got));
    if wanted == have {
        return None;
    }
    if expected.len().max(got.len()) <= SHOWN {
        return Some(format!(
            "expected the {what} {}, got {}",
            json!(expected),
            json!(got)
        ));
    }
    let beyond = |items: &[Value], own: &Bag, other: &Bag| {
        let more = |item: &&Value| own.get(&spelling(item)) > other.get(&spelling(item));
        Value::from_iter(items.iter().filter(more).take(SHOWN).cloned())
    };
    Some(format!(
        "expected {} {what}, got {}; among those missing: {}; among those unexpected: {}",
        expected.len(),
        got.len(),
        beyond(expected, &wanted, &have),
        beyond(got, &have, &wanted),
    ))
}

type Bag = BTreeMap<Vec<u8>, usize>;

fn bag<'a>(items: impl IntoIterator<Item = &'a Value>) -> Bag {
    let mut bag = Bag::new();
    for item in items {
        *bag.entry(spelling(item)).or_default() += 1;
    }
    bag
}

/// The bytes that an item stands for, so that `7` matches the stored text `"7"`.
fn spelling(item: &Value) -> Vec<u8> {
    let item = canonical(item);
    Blob::from_json(&item).map_or_else(|_| item.to_string().into_bytes(), |blob| blob.to_vec())
}

/// The same JSON with sorted keys, and with whole numbers as integers.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let sorted: BTreeMap<_, _> = fields.iter().map(|(k, v)| (k, canonical(v))).collect();
            json!(sorted)
        }
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if (float as i64) as f64 == float => json!(float as i64),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}
