//! What a request is answered with.

use prost::{DecodeError, Message};
use ringsim_store::{Error, Response};

use super::wire;
use crate::serve::Responses;

/// A reply, or the error that ends a request early.
pub type Answer = Result<Reply, Refusal>;

/// The text of an error message.
pub struct Refusal(String);

/// Frames, ready to be written.
#[derive(Default)]
pub struct Frames(pub Vec<u8>);

pub enum Reply {
    Frames(Frames),
    /// Responses that are still to come, and how each is written.
    Stream(Responses, Box<dyn Fn(Response) -> Frames>),
}

impl Frames {
    /// These frames, and one more.
    pub fn and(mut self, code: u8, message: &impl Message) -> Frames {
        let length = message.encoded_len() + 1;
        let Ok(prefix) = u32::try_from(length) else {
            return Refusal::from("The reply is too large for a frame").into();
        };
        self.0.reserve(4 + length);
        self.0.extend(prefix.to_be_bytes());
        self.0.push(code);
        message.encode(&mut self.0).expect("a vector grows");
        self
    }
}

impl Reply {
    pub fn of(code: u8, message: &impl Message) -> Reply {
        Reply::Frames(Frames::default().and(code, message))
    }

    pub fn empty(code: u8) -> Reply {
        Reply::of(code, &wire::Empty {})
    }

    /// Writes each of `responses` as it comes. An error ends the stream, without `done`.
    pub fn stream(
        responses: Responses,
        encode: impl Fn(Response) -> Result<Frames, Refusal> + 'static,
    ) -> Reply {
        let encode = move |response| encode(response).unwrap_or_else(Frames::from);
        Reply::Stream(responses, Box::new(encode))
    }
}

/// Passes on a response that is no error.
pub fn succeeded(response: Response) -> Result<Response, Refusal> {
    match response.error() {
        Some(error) => Err(error.into()),
        None => Ok(response),
    }
}

impl From<Refusal> for Frames {
    fn from(Refusal(message): Refusal) -> Frames {
        let (errmsg, errcode) = (message.into(), 0);
        Frames::default().and(0, &wire::ErrorResp { errmsg, errcode })
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Reply {
        Reply::Frames(refusal.into())
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Refusal {
        Refusal(message)
    }
}

impl From<&str> for Refusal {
    fn from(message: &str) -> Refusal {
        Refusal(message.into())
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Refusal {
        Refusal(error.to_string())
    }
}

impl From<DecodeError> for Refusal {
    fn from(cause: DecodeError) -> Refusal {
        Refusal(format!("Malformed message: {cause}"))
    }
}
