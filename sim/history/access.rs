//! Operations on one register, reduced to what linearizability depends on.

/// What an operation did or saw. Values are numbers, and 0 is the initial one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// It saw this value.
    Read(u32),
    /// It set this value.
    Write(u32),
    /// It saw the first value and set the second.
    Swap(u32, u32),
    /// It saw any value but this one: a compare-and-set that was turned down.
    Differs(u32),
    /// It added this text to the end of the value.
    Append(u32),
}

impl Effect {
    /// The same effect with its values numbered another way.
    pub fn renumbered(self, mut number: impl FnMut(u32) -> u32) -> Effect {
        match self {
            Effect::Read(value) => Effect::Read(number(value)),
            Effect::Write(value) => Effect::Write(number(value)),
            Effect::Swap(old, new) => Effect::Swap(number(old), number(new)),
            Effect::Differs(value) => Effect::Differs(number(value)),
            Effect::Append(value) => Effect::Append(number(value)),
        }
    }

    /// The value that it compared the register with, if any.
    pub(crate) fn looks_for(self) -> Option<u32> {
        match self {
            Effect::Read(value) | Effect::Differs(value) | Effect::Swap(value, _) => Some(value),
            Effect::Write(_) | Effect::Append(_) => None,
        }
    }

    /// The value that the register held just after it, if that is known.
    pub(crate) fn leaves(self) -> Option<u32> {
        match self {
            Effect::Read(value) | Effect::Write(value) | Effect::Swap(_, value) => Some(value),
            Effect::Differs(_) | Effect::Append(_) => None,
        }
    }

    /// The value that the register must hold for it to happen, if only one will do.
    pub(crate) fn needs(self) -> Option<u32> {
        match self {
            Effect::Read(value) | Effect::Swap(value, _) => Some(value),
            _ => None,
        }
    }

    /// The value that it set, if that is known.
    pub(crate) fn sets(self) -> Option<u32> {
        self.leaves().filter(|_| !self.only_observes())
    }

    /// Whether it leaves the register as it was.
    pub fn only_observes(self) -> bool {
        matches!(self, Effect::Read(_) | Effect::Differs(_))
    }
}

/// An operation that took effect, or may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The operation's number in its history.
    pub op: u32,
    /// The position of its invocation among all events, from 1.
    pub invoked: u32,
    /// The position of its completion; `u32::MAX` if it may take effect at any later time, or never.
    pub completed: u32,
    /// What it did.
    pub effect: Effect,
}

impl Access {
    /// Whether it certainly took effect.
    pub fn is_certain(&self) -> bool {
        self.completed != u32::MAX
    }
}
