//! What an operator of Riak has at hand: `riak.conf`, and properties as Riak prints them.

mod cuttlefish;
mod draft;
pub(super) mod printed;
mod settings;
mod values;

pub use draft::{Draft, from_riak_conf};
