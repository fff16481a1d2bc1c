//! What a request is answered with.

use prost::Message;
use ringsim_store::Response;

use super::wire;
use crate::serve::Responses;

/// A reply, or the error that ends a request early.
pub type Answer = Result<Reply, Refusal>;

/// The text of an error message.
pub type Refusal = String;

/// Frames, ready to be written.
#[derive(Default)]
pub struct Frames(pub Vec<u8>);

pub enum Reply {
    Frames(Frames),
    /// Responses that are still to come, and how each is written.
    Stream(Responses, Box<dyn Fn(Response) -> Result<Frames, Refusal>>),
}

impl Frames {
    /// The frame of an error.
    pub fn refusal(message: Refusal) -> Frames {
        let (errmsg, errcode) = (message.into(), 0);
        Frames::default().and(0, &wire::ErrorResp { errmsg, errcode })
    }

    /// These frames, and one more.
    pub fn and(mut self, code: u8, message: &impl Message) -> Frames {
        let length = message.encoded_len() + 1;
        let Ok(prefix) = u32::try_from(length) else {
            return Frames::refusal("The reply is too large for a frame".into());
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
        Reply::Stream(responses, Box::new(encode))
    }
}

/// Passes on a response that is no error.
pub fn succeeded(response: Response) -> Result<Response, Refusal> {
    match response.error() {
        Some(error) => Err(error.to_string()),
        None => Ok(response),
    }
}
