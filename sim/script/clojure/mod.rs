//! Clojure. Not built yet: every function is refused.
use super::{ObjectView, Result, surroundings::Surroundings, undefined};
use serde_json::Value;
pub(super) struct Clojure;
impl Clojure {
    pub fn new(_: std::rc::Rc<Surroundings>) -> Self {
        Self
    }
    pub fn map(&mut self, source: &str, _: &ObjectView<'_>) -> Result<Vec<Value>> {
        self.reduce(source, &[])
    }
    pub fn reduce(&mut self, _: &str, _: &[Value]) -> Result<Vec<Value>> {
        Err(undefined("Clojure is not built yet"))
    }
}
