//! `multipart/mixed` bodies.

use ringsim_store::{Bucket, Response, Sibling};
use serde_json::Value;

use super::{Reply, conditions::Version, content, url::Style};
use crate::serve::{Responses, Session, forms};

pub const MULTIPART: &str = "multipart/mixed";

/// The boundary of one body, which writes its parts.
pub struct Boundary(String);

impl Boundary {
    pub fn new(session: &Session) -> Boundary {
        Boundary(session.unique_id())
    }

    /// The body's `Content-Type`.
    pub fn media_type(&self) -> String {
        format!("{MULTIPART}; boundary={}", self.0)
    }

    /// Begins a part. Its headers come next.
    pub fn open(&self, body: &mut Vec<u8>) {
        body.extend(format!("\r\n--{}\r\n", self.0).bytes());
    }

    /// Ends the body.
    pub fn close(&self, body: &mut Vec<u8>) {
        body.extend(format!("\r\n--{}--\r\n", self.0).bytes());
    }
}

/// A reply with a part for each of the JSON `documents` of each response, as they come.
pub fn stream(
    session: &Session,
    responses: Responses,
    documents: impl Fn(&Response) -> [Option<Value>; 2] + 'static,
) -> Reply {
    let boundary = Boundary::new(session);
    // Here Riak writes no blank, and its clients count on that.
    let reply = Reply::ok(format!("{MULTIPART};boundary={}", boundary.0), "");
    reply.followed_by(responses, move |response| {
        let mut body = Vec::new();
        for document in documents(&response).into_iter().flatten() {
            boundary.open(&mut body);
            body.extend(format!("Content-Type: application/json\r\n\r\n{document}").bytes());
        }
        if response.is_last() {
            boundary.close(&mut body);
        }
        body
    })
}

/// Writes one header of a part.
pub fn header(body: &mut Vec<u8>, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    body.extend([name.as_ref(), b": ", value.as_ref(), b"\r\n"].concat());
}

/// Writes the rest of a part's headers, and its body, from a stored value.
pub fn sibling(body: &mut Vec<u8>, sibling: &Sibling, bucket: &Bucket, style: Style) {
    for (name, value) in content::headers(&sibling.content, bucket, style) {
        header(body, content::capitalised(name.as_str()), value);
    }
    let version = Version::of(sibling);
    header(body, "Etag", version.etag());
    header(body, "Last-Modified", version.date());
    body.extend(b"\r\n");
    body.extend(forms::body(&sibling.content));
}
