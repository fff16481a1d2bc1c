//! `ringsim serve`, through its ports.

mod client;
mod faults;
mod guards;
mod http;
mod pb;
mod record;
mod recorded;
