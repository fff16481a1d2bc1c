//! How a scenario names nodes.

use std::str::FromStr;

use derive_more::{Display, From};
use ringsim_store::ring::NodeId;

use super::{limits, problem::suggest, table::scalar};

/// A node, or several.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, From)]
pub enum NodeRef {
    /// A node by its number, from 1.
    #[display("{}", _0.0)]
    #[from]
    Number(NodeId),
    /// A node by what it is to the step's key.
    Role(Role),
    /// Every node that the step does not otherwise list: `"rest"`, also spelled `"all"`.
    #[display("rest")]
    Rest,
    /// The nodes of one of the cluster's zones: `"zone:east"`, or just `"east"`.
    #[display("zone:{_0}")]
    Zone(String),
}

/// What a node is to a key. Each kind counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display)]
pub enum Role {
    /// The owner of the key's Nth partition.
    #[display("primary:{_0}")]
    Primary(u16),
    /// The node that is, or would be, the Nth to stand in for a primary.
    #[display("fallback:{_0}")]
    Fallback(u16),
    /// The Nth node that is not a primary.
    #[display("outsider:{_0}")]
    Outsider(u16),
}

impl FromStr for NodeRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return number(text).map(|n| Self::Number(NodeId(n)));
        }
        let Some((kind, which)) = text.split_once(':') else {
            return Ok(match text.to_lowercase().as_str() {
                "rest" | "all" => Self::Rest,
                _ => Self::Zone(text.to_owned()),
            });
        };
        let role = match kind.trim().to_lowercase().as_str() {
            "primary" => Role::Primary,
            "fallback" => Role::Fallback,
            "outsider" => Role::Outsider,
            "zone" => return Ok(Self::Zone(which.trim().to_owned())),
            _ => {
                let advice = suggest(kind, &["primary", "fallback", "outsider", "zone"]);
                return Err(format!("unknown role `{kind}`; {advice}"));
            }
        };
        let rank = which.trim().parse().ok().filter(|rank| *rank > 0);
        let rank =
            rank.ok_or_else(|| format!("`{text}` is no role: they count from \"{kind}:1\""))?;
        Ok(Self::Role(role(rank)))
    }
}

fn number(text: &str) -> Result<u16, String> {
    let most = limits::NODES;
    let node = text.parse().ok().filter(|n| (1..=most).contains(n));
    node.ok_or_else(|| format!("there is no node {text}: nodes are numbered from 1, up to {most}"))
}

scalar!(NodeRef, "a node's number, or a role such as \"primary:1\"", {"anyOf": [
    {"type": "integer", "minimum": 1},
    {"type": "string", "examples": ["primary:1", "fallback:1", "outsider:1", "rest"]}
]});
