//! `ringsim serve`, through its ports.

mod answers;
pub mod client;
mod faults;
mod guards;
mod http;
mod pb;
mod record;
mod recorded;
