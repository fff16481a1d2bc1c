//! Each check on small constructed histories, and all of them on random ones.

mod collections;
mod definitions;
mod figures;
mod model_store;
mod script;
mod values;
