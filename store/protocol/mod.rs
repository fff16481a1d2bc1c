//! All that goes into a node, comes out of one, or passes between two.

mod agenda;
mod context;
pub mod ensemble;
pub mod entropy;
mod error;
pub mod handoff;
mod io;
pub mod job;
mod kind;
mod message;
mod proxy;
mod request;
mod response;
pub mod scan;
mod size;
pub mod trace;

pub use agenda::RequestId;
pub(crate) use agenda::{Agenda, Owner, Table};
pub(crate) use context::{Caller, Cx, Errand, View};
pub use error::{Error, Rejection, Threshold};
pub use io::{Effect, Hardware, Io, Work, WorkClass};
pub use kind::MessageKind;
pub use message::{Forwarded, Message, Progress, Relayed, Reply, Task, Timer};
pub(crate) use proxy::Proxies;
pub(crate) use request::DEFAULT_TIMEOUT;
pub use request::{Change, GRACE, Request, Submission, Ticket, Write};
pub use response::{Answer, End, Page, PhaseOutput, Response};
