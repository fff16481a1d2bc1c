//! Stopping a script at its limits, and saying why a script failed.

use std::cell::Cell;
use std::rc::Rc;

use ringsim_sandbox::{Exceeded, Surroundings};
use rquickjs::{Coerced, Ctx};

use crate::script::{FunctionError, FunctionErrorKind as Kind, Result};

/// Enforces the limits, and turns QuickJS's failures into the store's.
#[derive(Clone)]
pub(super) struct Guard {
    pub surroundings: Rc<Surroundings>,
    interrupted: Rc<Cell<Option<Exceeded>>>,
}

impl Guard {
    pub fn new(surroundings: Rc<Surroundings>) -> Self {
        Self {
            surroundings,
            interrupted: Rc::default(),
        }
    }

    /// Counts `steps`, and says whether the script must stop.
    pub fn interrupt(&self, steps: u64) -> bool {
        if self.interrupted.get().is_none() {
            self.interrupted.set(self.surroundings.spend(steps).err());
        }
        self.interrupted.get().is_some()
    }

    /// Whether a limit has been passed since the last [`Guard::check`].
    pub fn has_interrupted(&self) -> bool {
        self.interrupted.get().is_some()
    }

    /// `kind` is the kind of any failure that is not a limit.
    pub fn check<T>(&self, ctx: &Ctx<'_>, kind: Kind, result: rquickjs::Result<T>) -> Result<T> {
        let result = result.map_err(|error| match error {
            rquickjs::Error::Exception => self.describe(ctx, kind),
            rquickjs::Error::Allocation => self.surroundings.error(Exceeded::Memory),
            other => FunctionError::new(kind, other.to_string()),
        });
        match self.interrupted.take() {
            Some(exceeded) => Err(self.surroundings.error(exceeded)),
            None => result,
        }
    }

    fn describe(&self, ctx: &Ctx<'_>, kind: Kind) -> FunctionError {
        let thrown = ctx.catch();
        let stack = thrown.as_exception().and_then(rquickjs::Exception::stack);
        let text = if thrown.is_object() && !thrown.is_error() {
            let json = ctx.json_stringify(&thrown).ok().flatten();
            json.and_then(|json| json.to_string().ok())
        } else {
            thrown.get::<Coerced<String>>().ok().map(|text| text.0)
        };
        // Describing the value ran more of the script, which may have thrown again.
        ctx.catch();
        let message = text.unwrap_or_else(|| "an exception that cannot be shown".to_owned());
        match message.as_str() {
            // QuickJS throws null when it lacks the memory even for an error.
            "null"
            | "InternalError: out of memory"
            | "RangeError: invalid string length"
            | "InternalError: string too long"
            | "RangeError: string too long" => self.surroundings.error(Exceeded::Memory),
            // No trace: its depth differs between builds.
            "RangeError: Maximum call stack size exceeded" => {
                self.surroundings.error(Exceeded::Stack)
            }
            _ => FunctionError {
                kind,
                message,
                stack: stack.filter(|stack| !stack.is_empty()),
            },
        }
    }
}
