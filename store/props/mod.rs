//! Bucket properties and request parameters, under Riak's names and with its defaults.
//!
//! A request's [`Params`] beat its bucket's [`Props`], which are a stack of [`PropsPatch`]es
//! over [`Props::untyped`] or [`Props::typed`].

mod bucket;
mod conflict;
mod kind;
mod params;
mod quorum;
pub mod scalar;
mod validate;

pub use bucket::{Hook, Props, PropsPatch, SyncOnWrite};
pub use kind::Kind;
pub use params::Params;
pub use quorum::{NVal, Quorum};
pub use validate::PropError;
