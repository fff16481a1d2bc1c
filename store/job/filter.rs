//! Key filters: a chain of transforms and predicates over a key's name.

use std::borrow::Cow;
use std::cmp::Ordering;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Number, Value};

use super::JobError;
use super::error::excerpt;
use super::order::compare_numbers;
use crate::Set;

/// A job's `key_filters`.
#[derive(Clone, Debug)]
pub struct KeyFilter {
    json: Value,
    chain: Chain,
}

impl PartialEq for KeyFilter {
    fn eq(&self, other: &KeyFilter) -> bool {
        self.json == other.json
    }
}

/// Filters, each of which is applied to what the one before it gave.
#[derive(Clone, Debug)]
struct Chain(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    IntToString,
    FloatToString,
    StringToInt,
    StringToFloat,
    ToUpper,
    ToLower,
    UrlDecode,
    Tokenize(Vec<u8>, usize),
    Compare(Datum<'static>, fn(Ordering) -> bool),
    Equal(Datum<'static>, bool),
    Matches(Regex),
    SetMember(Set<Vec<u8>>),
    SimilarTo(Vec<u8>, u64),
    StartsWith(Vec<u8>),
    EndsWith(Vec<u8>),
    And(Vec<Chain>),
    Or(Vec<Chain>),
    Not(Chain),
}

/// What passes along a chain, in Erlang's order of kinds.
#[derive(Clone, Debug, PartialEq)]
enum Datum<'a> {
    Number(Number),
    Bool(bool),
    Text(Cow<'a, [u8]>),
}

impl KeyFilter {
    /// Reads a list of `[name, arguments…]`.
    pub fn parse(json: &Value) -> Result<KeyFilter, JobError> {
        let (chain, json) = (Chain::parse(json)?, json.clone());
        Ok(KeyFilter { json, chain })
    }

    /// What it was read from.
    pub(crate) fn as_json(&self) -> &Value {
        &self.json
    }

    /// Whether the chain accepts a key's name. As in Riak, a transform that cannot take the
    /// name is an error, and not a rejection.
    pub(crate) fn accepts(&self, name: &[u8]) -> Result<bool, JobError> {
        self.chain.test(&Datum::Text(name.into())).map_err(|cause| {
            let name = excerpt(String::from_utf8_lossy(name));
            JobError::Inputs(format!("a key filter failed on the key {name:?}: {cause}"))
        })
    }
}

impl Chain {
    fn parse(chain: &Value) -> Result<Chain, JobError> {
        let steps = chain.as_array().ok_or_else(|| misshapen(chain))?;
        let steps = steps.iter().map(parse_step);
        steps.collect::<Result<_, _>>().map(Chain)
    }

    fn test(&self, datum: &Datum<'_>) -> Result<bool, &'static str> {
        let Some((first, rest)) = self.0.split_first() else {
            return Ok(true);
        };
        let mut steps = rest.iter();
        match steps.try_fold(first.apply(datum)?, |datum, step| step.apply(&datum))? {
            Datum::Bool(verdict) => Ok(verdict),
            _ => Err("the chain does not end in a predicate"),
        }
    }
}

fn misshapen(filter: &Value) -> JobError {
    let filter = excerpt(filter);
    JobError::Inputs(format!(
        "key filters are a list of [name, arguments...], not {filter}"
    ))
}

fn parse_step(step: &Value) -> Result<Step, JobError> {
    let Some([Value::String(name), args @ ..]) = step.as_array().map(Vec::as_slice) else {
        return Err(misshapen(step));
    };
    let wrong = || {
        JobError::Inputs(format!(
            "wrong arguments in the key filter {}",
            excerpt(step)
        ))
    };
    let datum = |at: usize| args.get(at).and_then(Datum::from_json).ok_or_else(wrong);
    let text = |at| datum(at).map(|datum| datum.text().into_owned());
    let count = |at: usize| args.get(at).and_then(Value::as_u64).ok_or_else(wrong);
    let chains = || args.iter().map(Chain::parse).collect::<Result<_, _>>();
    let bound = |at, test| Ok(Chain(vec![Step::Compare(datum(at)?, test)]));
    Ok(match name.as_str() {
        "int_to_string" => Step::IntToString,
        "float_to_string" => Step::FloatToString,
        "string_to_int" => Step::StringToInt,
        "string_to_float" => Step::StringToFloat,
        "to_upper" => Step::ToUpper,
        "to_lower" => Step::ToLower,
        "urldecode" => Step::UrlDecode,
        "tokenize" => {
            let position = count(1)?.checked_sub(1).ok_or_else(wrong)?;
            Step::Tokenize(text(0)?, position as usize)
        }
        "eq" => Step::Equal(datum(0)?, true),
        "neq" => Step::Equal(datum(0)?, false),
        "greater_than" => Step::Compare(datum(0)?, Ordering::is_gt),
        "greater_than_eq" => Step::Compare(datum(0)?, Ordering::is_ge),
        "less_than" => Step::Compare(datum(0)?, Ordering::is_lt),
        "less_than_eq" => Step::Compare(datum(0)?, Ordering::is_le),
        "between" => Step::And(match args.get(2).map(Value::as_bool) {
            None | Some(Some(true)) => vec![bound(0, Ordering::is_ge)?, bound(1, Ordering::is_le)?],
            Some(Some(false)) => vec![bound(0, Ordering::is_gt)?, bound(1, Ordering::is_lt)?],
            Some(None) => return Err(wrong()),
        }),
        "matches" => Step::Matches(pattern(
            args.first().and_then(Value::as_str).ok_or_else(wrong)?,
        )?),
        "set_member" => Step::SetMember((0..args.len()).map(text).collect::<Result<_, _>>()?),
        "similar_to" => Step::SimilarTo(text(0)?, count(1)?),
        "starts_with" => Step::StartsWith(text(0)?),
        "ends_with" => Step::EndsWith(text(0)?),
        "and" => Step::And(chains()?),
        "or" => Step::Or(chains()?),
        "not" => Step::Not(Chain::parse(args.first().ok_or_else(wrong)?)?),
        _ => return Err(JobError::BadFilter(name.clone())),
    })
}

/// Erlang's `re` matches bytes, not characters.
fn pattern(source: &str) -> Result<Regex, JobError> {
    let regex = RegexBuilder::new(source).unicode(false).build();
    regex.map_err(|error| JobError::Inputs(format!("bad pattern in a key filter: {error}")))
}

impl Step {
    fn apply(&self, datum: &Datum<'_>) -> Result<Datum<'static>, &'static str> {
        let text = datum.text();
        let owned = |text: Vec<u8>| Ok(Datum::Text(text.into()));
        let verdict = match self {
            Step::IntToString | Step::FloatToString => {
                let float = matches!(self, Step::FloatToString);
                return match datum {
                    Datum::Number(number) if number.is_f64() == float => owned(text.into_owned()),
                    _ if float => Err("it is not a float"),
                    _ => Err("it is not an integer"),
                };
            }
            Step::StringToInt => {
                let number = parse::<i128>(&text).and_then(Number::from_i128);
                return number
                    .map(Datum::Number)
                    .ok_or("it is not a 64-bit integer");
            }
            Step::StringToFloat => {
                let float = parse(&text).filter(|_| text.contains(&b'.'));
                let number = float.and_then(Number::from_f64);
                return number.map(Datum::Number).ok_or("it is not a float");
            }
            Step::ToUpper => return owned(text.to_ascii_uppercase()),
            Step::ToLower => return owned(text.to_ascii_lowercase()),
            Step::UrlDecode => return owned(url_decode(&text)),
            Step::Tokenize(separators, position) => {
                let tokens = text.split(|byte| separators.contains(byte));
                let token = tokens.filter(|token| !token.is_empty()).nth(*position);
                return owned(token.ok_or("it has too few tokens")?.to_vec());
            }
            Step::Compare(other, test) => test(datum.compare(other)),
            Step::Equal(other, wanted) => (datum == other) == *wanted,
            Step::Matches(regex) => regex.is_match(&text),
            Step::SetMember(set) => set.contains(&*text),
            Step::SimilarTo(other, most) => {
                strsim::generic_levenshtein(&text.into_owned(), other) as u64 <= *most
            }
            Step::StartsWith(prefix) => text.starts_with(prefix),
            Step::EndsWith(suffix) => text.ends_with(suffix),
            Step::And(chains) => !any_gives(false, chains, datum)?,
            Step::Or(chains) => any_gives(true, chains, datum)?,
            Step::Not(chain) => !chain.test(datum)?,
        };
        Ok(Datum::Bool(verdict))
    }
}

/// Stops at the first chain that gives `verdict`, so that one chain can guard the next.
fn any_gives(verdict: bool, chains: &[Chain], datum: &Datum<'_>) -> Result<bool, &'static str> {
    for chain in chains {
        if chain.test(datum)? == verdict {
            return Ok(true);
        }
    }
    Ok(false)
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Undoes the encoding of forms and of Riak's URLs, in which `+` is a space.
pub fn url_decode(text: &[u8]) -> Vec<u8> {
    let space = |&byte: &u8| if byte == b'+' { b' ' } else { byte };
    let spaced: Vec<u8> = text.iter().map(space).collect();
    percent_encoding::percent_decode(&spaced).collect()
}

impl Datum<'_> {
    fn from_json(value: &Value) -> Option<Datum<'static>> {
        match value {
            Value::Number(number) => Some(Datum::Number(number.clone())),
            Value::Bool(truth) => Some(Datum::Bool(*truth)),
            Value::String(text) => Some(Datum::Text(text.clone().into_bytes().into())),
            _ => None,
        }
    }

    fn text(&self) -> Cow<'_, [u8]> {
        let text = match self {
            Datum::Text(text) => return Cow::Borrowed(text),
            Datum::Number(number) if number.is_f64() => {
                float_text(number.as_f64().unwrap_or_default())
            }
            Datum::Number(number) => number.to_string(),
            Datum::Bool(truth) => truth.to_string(),
        };
        text.into_bytes().into()
    }

    fn compare(&self, other: &Datum<'_>) -> Ordering {
        match (self, other) {
            (Datum::Number(a), Datum::Number(b)) => compare_numbers(a, b),
            (Datum::Bool(a), Datum::Bool(b)) => a.cmp(b),
            (Datum::Text(a), Datum::Text(b)) => a.cmp(b),
            (Datum::Number(_), _) | (_, Datum::Text(_)) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}

/// A float as Erlang's `float_to_list` writes it: `1.50000000000000000000e+00`.
fn float_text(float: f64) -> String {
    let text = format!("{float:.20e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}
