//! How a scenario names nodes.

use std::{fmt, str::FromStr};

use ringsim_store::ring::NodeId;

use super::{limits, problem::suggest, table::scalar};

/// A node, or several.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NodeRef {
    /// A node by its number, from 1.
    Number(NodeId),
    /// A node by what it is to the step's key.
    Role(Role),
    /// Every node that the step does not otherwise list: `"rest"`, also spelled `"all"`.
    Rest,
    /// The nodes of one of the cluster's zones: `"zone:east"`, or just `"east"`.
    Zone(String),
}

/// What a node is to a key. Each kind counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// The owner of the key's Nth partition.
    Primary(u16),
    /// The node that is, or would be, the Nth to stand in for a primary.
    Fallback(u16),
    /// The Nth node that is not a primary.
    Outsider(u16),
}

impl From<NodeId> for NodeRef {
    fn from(node: NodeId) -> Self {
        Self::Number(node)
    }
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
    let node = text
        .parse()
        .ok()
        .filter(|n| (1..=limits::NODES).contains(n));
    node.ok_or_else(|| {
        format!(
            "there is no node {text}: nodes are numbered from 1, up to {}",
            limits::NODES
        )
    })
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Primary(rank) => write!(f, "primary:{rank}"),
            Self::Fallback(rank) => write!(f, "fallback:{rank}"),
            Self::Outsider(rank) => write!(f, "outsider:{rank}"),
        }
    }
}

impl fmt::Display for NodeRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(node) => node.0.fmt(f),
            Self::Role(role) => role.fmt(f),
            Self::Rest => f.write_str("rest"),
            Self::Zone(name) => write!(f, "zone:{name}"),
        }
    }
}

scalar!(NodeRef, "a node's number, or a role such as \"primary:1\"", {"anyOf": [
    {"type": "integer", "minimum": 1},
    {"type": "string", "examples": ["primary:1", "fallback:1", "outsider:1", "rest"]}
]});
