//! What clients send to a data type, and what they get back.

use std::fmt;

use bytes::Bytes;

use super::Kind;

/// What a map's field holds. The order is Riak's, for fields of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FieldKind {
    /// An integer.
    Counter,
    /// Bytes. The latest assignment wins.
    Register,
    /// More fields.
    Map,
    /// A boolean. Enabling wins.
    Flag,
    /// Members. Adding wins.
    Set,
}

impl FieldKind {
    /// Every kind.
    pub const ALL: [FieldKind; 5] = [
        Self::Counter,
        Self::Register,
        Self::Map,
        Self::Flag,
        Self::Set,
    ];

    /// The suffix that it gives to a field's name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            FieldKind::Counter => "counter",
            FieldKind::Register => "register",
            FieldKind::Map => "map",
            FieldKind::Flag => "flag",
            FieldKind::Set => "set",
        }
    }

    /// The Erlang module that Riak's errors name it by.
    fn module(self) -> &'static str {
        match self {
            FieldKind::Counter => "riak_dt_emcntr",
            FieldKind::Register => "riak_dt_lwwreg",
            FieldKind::Map => "riak_dt_map",
            FieldKind::Flag => "riak_dt_od_flag",
            FieldKind::Set => "riak_dt_orswot",
        }
    }
}

/// A field of a map. Two fields may share a name if their kinds differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    /// The name, without its suffix.
    pub name: Bytes,
    /// What it holds.
    pub kind: FieldKind,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}_{}",
            String::from_utf8_lossy(&self.name),
            self.kind.name()
        )
    }
}

/// An operation on a data type. Registers and flags exist only in maps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Adds this amount, which may be negative.
    Counter(i128),
    /// Assigns these bytes.
    Register(Bytes),
    /// Changes fields, in order.
    Map(Vec<MapOp>),
    /// Enables or disables.
    Flag(bool),
    /// Changes members, in order.
    Set(Vec<SetOp>),
}

impl Op {
    /// Whether a data type of `kind` takes it.
    pub fn fits(&self, kind: Kind) -> bool {
        match (self, kind) {
            (Op::Set(ops), Kind::Gset) => ops.iter().all(|op| matches!(op, SetOp::Add(_))),
            _ => self.kind() == kind.into(),
        }
    }

    /// The kind of value that it applies to.
    pub fn kind(&self) -> FieldKind {
        match self {
            Op::Counter(_) => FieldKind::Counter,
            Op::Register(_) => FieldKind::Register,
            Op::Map(_) => FieldKind::Map,
            Op::Flag(_) => FieldKind::Flag,
            Op::Set(_) => FieldKind::Set,
        }
    }
}

/// One change to a set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SetOp {
    /// Adds a member.
    Add(Bytes),
    /// Removes a member.
    Remove(Bytes),
}

/// One change to a map.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MapOp {
    /// Applies an operation to a field, creating it if need be.
    Update(Field, Op),
    /// Removes a field.
    Remove(Field),
}

/// A data type as a client sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A counter's sum. One beyond 128 bits reads as the nearest limit.
    Counter(i128),
    /// A register's bytes.
    Register(Bytes),
    /// A map's fields, in order.
    Map(Vec<(Field, Value)>),
    /// Whether a flag is enabled.
    Flag(bool),
    /// A set's members, in order.
    Set(Vec<Bytes>),
}

/// Why an operation was not applied. It displays as Riak prints it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Error {
    /// A remove without a context named a member that this replica lacks.
    #[error("{{precondition,{{not_present,{}}}}}", erlang_binary(.0))]
    MemberNotPresent(Bytes),
    /// A remove without a context named a field that this replica lacks.
    #[error("{{precondition,{{not_present,{{{},{}}}}}}}", erlang_binary(&.0.name), .0.kind.module())]
    FieldNotPresent(Field),
    /// The operation is for this kind, and the value is of another.
    #[error("{{invalid_operation,{}}}", .0.name())]
    WrongKind(FieldKind),
}

impl Error {
    /// Riak's name for the error: the first word of its term.
    pub fn name(&self) -> &'static str {
        match self {
            Error::MemberNotPresent(_) | Error::FieldNotPresent(_) => "precondition_not_present",
            Error::WrongKind(_) => "invalid_operation",
        }
    }
}

/// Bytes as Erlang prints a binary: quoted if they are printable, and numbers otherwise.
fn erlang_binary(bytes: &[u8]) -> String {
    if !bytes.is_empty() && bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return format!("<<{:?}>>", String::from_utf8_lossy(bytes));
    }
    let numbers: Vec<String> = bytes.iter().map(u8::to_string).collect();
    format!("<<{}>>", numbers.join(","))
}
