//! How Riak reports the store's errors.

use hyper::StatusCode;
use ringsim_store::{Bucket, Error, Response, mapreduce::Rejection, protocol::Threshold};

use super::Reply;
use crate::serve::Session;

/// Passes on a response that is no error.
pub fn succeeded(response: Response) -> Result<Response, Reply> {
    match response.error() {
        Some(error) => Err(reply(error)),
        None => Ok(response),
    }
}

/// The reply to a response that is not of the kind that was hoped for.
pub fn instead(response: &Response) -> Reply {
    response.error().map_or_else(Reply::not_found, reply)
}

fn reply(error: &Error) -> Reply {
    let unavailable = |text: String| Reply::text(StatusCode::SERVICE_UNAVAILABLE, text);
    match error {
        Error::Timeout => unavailable("request timed out\n".into()),
        Error::Conflict | Error::LeaderFailed => Reply::plain(StatusCode::PRECONDITION_FAILED),
        Error::NValViolation(n) => Reply::bad(format!(
            "Specified w/dw/pw/node_confirms values invalid for bucket n value of {n}\n"
        )),
        Error::Unsatisfied {
            threshold,
            need,
            got,
        } => {
            let name = match threshold {
                Threshold::R => "R",
                Threshold::Pr => "PR",
                Threshold::W => return unforeseen(error),
                Threshold::Dw => "DW",
                Threshold::Pw => "PW",
                Threshold::NodeConfirms => "node_confirms",
            };
            unavailable(format!("{name}-value unsatisfied: {got}/{need}\n"))
        }
        Error::Precommit(rejection) => {
            let message = match &**rejection {
                Rejection::Fail => "PUT aborted by pre-commit hook.".into(),
                Rejection::Reason(reason) => reason.clone(),
                broken => broken.to_string(),
            };
            Reply::text(StatusCode::FORBIDDEN, message)
        }
        _ => unforeseen(error),
    }
}

/// An error for which Riak has no words of its own.
fn unforeseen(error: &Error) -> Reply {
    Reply::text(
        StatusCode::INTERNAL_SERVER_ERROR,
        format!("Error:\n{error}\n"),
    )
}

/// Refuses a bucket whose type does not exist. `end` ends the message.
pub fn known_type(session: &Session, bucket: &Bucket, end: &str) -> Result<(), Reply> {
    match bucket.bucket_type() {
        Some(name) if !session.knows(bucket) => {
            let message = [b"Unknown bucket type: ", &name[..], end.as_bytes()].concat();
            Err(Reply::text(StatusCode::NOT_FOUND, message))
        }
        _ => Ok(()),
    }
}
