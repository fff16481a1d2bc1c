//! Gets, puts and deletes of one object.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{Method, StatusCode, header};
use ringsim_store::{
    Bucket, Change, Content, Key, Object, Request, Response, Sibling, props::Params,
};

use super::{
    Answer, Call, Reply,
    conditions::Version,
    content::{self, DELETED, VCLOCK},
    failure::{self, succeeded},
    multipart::{self, Boundary, MULTIPART},
    negotiate::best_media_type,
    params::{self, Reader},
    reply::TEXT,
    url::Style,
};
use crate::serve::{Session, forms};

/// A request about one key.
struct Resource<'a> {
    call: &'a Call,
    session: &'a Session,
    key: Key,
    style: Style,
}

pub async fn serve(call: &Call, session: &Session, key: Key, style: Style) -> Answer {
    call.allow("HEAD, GET, POST, PUT, DELETE")?;
    let resource = Resource {
        call,
        session,
        key,
        style,
    };
    match *call.method() {
        Method::PUT | Method::POST => resource.put(false).await,
        Method::DELETE => resource.delete().await,
        _ => resource.get().await,
    }
}

/// Stores a value under a key that the node makes up.
pub async fn create(call: &Call, session: &Session, bucket: &Bucket, style: Style) -> Answer {
    call.allow("POST")?;
    let key = bucket.key(session.unique_id());
    let resource = Resource {
        call,
        session,
        key,
        style,
    };
    let reply = resource.put(true).await?;
    Ok(created(reply, &resource.key, style))
}

/// Makes `reply` say where a new key is.
pub fn created(reply: Reply, key: &Key, style: Style) -> Reply {
    let reply = reply.with_status(StatusCode::CREATED);
    reply.with(header::LOCATION, style.location(key))
}

impl Resource<'_> {
    fn params(&self) -> Result<Params, Reply> {
        let timeout = params::timeout(self.call)?;
        let mut reader = Reader::new(self.call);
        let mut params = reader.common();
        params.timeout = timeout;
        params.asis = reader.flag("asis");
        reader.finish()?;
        Ok(params)
    }

    async fn read(&self, mut params: Params) -> Response {
        params.deletedvclock = Some(true);
        let request = Request::get(self.key.clone(), params);
        self.session.request(request).await
    }

    /// `pinned` is as [`Call::pinned`] gives it.
    async fn write(
        &self,
        change: Change,
        params: Params,
        pinned: Option<Option<Bytes>>,
    ) -> Result<Response, Reply> {
        let context = content::clock(self.call, VCLOCK.as_str())?;
        let request = Request::write(self.key.clone(), change, context, params);
        succeeded(self.session.request_in_place_of(request, pinned).await)
    }

    /// The one value that the request is about: the only one, or the one that `vtag` names.
    fn chosen<'a>(&self, object: &'a Object) -> Option<&'a Sibling> {
        match (object.siblings(), self.call.param("vtag")) {
            ([only], None) => Some(only),
            (all, vtag) => vtag.and_then(|vtag| all.iter().find(|it| it.etag() == vtag)),
        }
    }

    /// What conditions are tested against, unless `vtag` names no sibling.
    fn version(&self, object: &Object) -> Option<Version> {
        match self.chosen(object) {
            None if self.call.param("vtag").is_none() => Some(Version::of_all(object)),
            chosen => chosen.map(Version::of),
        }
    }

    async fn get(&self) -> Answer {
        let params = self.params()?;
        failure::known_type(self.session, self.key.bucket(), "")?;
        let object = found(self.read(params).await)?;
        let media_type = match self.chosen(&object) {
            Some(Sibling { content, .. }) => {
                let (call, stored) = (self.call, content.metadata());
                call.accept(&[&content::media_type(content)])?;
                call.accept_coding(stored.charset.as_deref(), stored.encoding.as_deref())?;
                None
            }
            None => Some(self.call.accept(&[TEXT, MULTIPART])?),
        };
        let version = self.version(&object);
        self.call.meet_conditions(version.as_ref())?;
        let version = version.ok_or_else(Reply::not_found)?;
        Ok(version.stamp(self.show(&object, media_type)))
    }

    async fn put(&self, is_new: bool) -> Answer {
        let (call, bucket) = (self.call, self.key.bucket());
        let (media_type, charset) = content::declared_type(call)?;
        let mut params = self.params()?;
        let mut metadata = content::read_metadata(call, bucket, self.style)?;
        failure::known_type(self.session, bucket, "")?;
        call.accept(&[&media_type])?;
        call.accept_coding(charset.as_deref().map(str::as_bytes), None)?;
        let mut pinned = None;
        if call.is_conditional() {
            let current = found(self.read(params).await).ok();
            pinned = call.pinned(current.as_ref());
            call.meet_conditions(current.as_ref().and_then(|it| self.version(it)).as_ref())?;
            call.meet_clock(current.as_ref().map(Object::clock))?;
        } else if !is_new {
            params.read_first = Some(true);
        }
        let parts = media_type.split('/').filter(|part| !part.is_empty());
        if parts.count() != 2 {
            let message = format!(
                "\"{media_type}\" is not a valid media type for the Content-type header.\n"
            );
            return Err(Reply::text(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        metadata.content_type = Some(media_type.into());
        metadata.charset = charset.map(Into::into);
        params.return_body = call.param_is("returnbody", "true").then_some(true);
        let value = Content::new(call.body.clone()).with_metadata(metadata);
        let change = Change::Put(Arc::new(value));
        let Response::Found(object) = self.write(change, params, pinned).await? else {
            return Ok(Reply::done());
        };
        let accept = call.header("accept");
        let media_type = accept.and_then(|it| best_media_type(&it, &[MULTIPART, TEXT]));
        let version = self
            .version(&object)
            .unwrap_or_else(|| Version::of_all(&object));
        Ok(version.stamp(self.show(&object, media_type)))
    }

    async fn delete(&self) -> Answer {
        let mut params = self.params()?;
        failure::known_type(self.session, self.key.bucket(), "")?;
        let acceptable = self.call.accept(&["text/html"]);
        if self.call.is_conditional() || acceptable.is_err() {
            let current = found(self.read(params).await)?;
            acceptable?;
            self.call.meet_conditions(self.version(&current).as_ref())?;
        } else {
            params.read_first = Some(true);
        }
        let written = self.write(Change::Delete, params, None).await;
        if (written.as_ref()).is_err_and(|reply| reply.0.status() == StatusCode::BAD_REQUEST) {
            // Riak finds a key missing before it looks at the delete's own parameters.
            found(self.read(params).await)?;
        }
        match written? {
            missing @ Response::NotFound(_) => found(missing).map(|_| Reply::done()),
            _ => Ok(Reply::done()),
        }
    }

    /// The chosen value, or else the siblings in `media_type`.
    fn show(&self, object: &Object, media_type: Option<&str>) -> Reply {
        let bucket = self.key.bucket();
        let reply = if let Some(Sibling { content, .. }) = self.chosen(object) {
            let headers = content::headers(content, bucket, self.style);
            Reply::described(headers, forms::body(content))
        } else if media_type == Some(MULTIPART) {
            let (boundary, mut body) = (Boundary::new(self.session), Vec::new());
            for sibling in object.siblings() {
                boundary.open(&mut body);
                multipart::sibling(&mut body, sibling, bucket, self.style);
            }
            boundary.close(&mut body);
            Reply::ok(boundary.media_type(), body).with_status(StatusCode::MULTIPLE_CHOICES)
        } else {
            let vtags = object.siblings().iter().map(|it| it.etag() + "\n");
            let list = format!("Siblings:\n{}", vtags.collect::<String>());
            Reply::text(StatusCode::MULTIPLE_CHOICES, list)
        };
        reply.with(VCLOCK, object.clock().to_base64())
    }
}

/// The object that a read found. A tombstone's 404 carries its clock.
fn found(response: Response) -> Result<Object, Reply> {
    match response {
        Response::Found(object) => Ok(object),
        Response::NotFound(Some(tombstone)) => {
            let reply = Reply::not_found().with(DELETED, "true");
            Err(reply.with(VCLOCK, tombstone.clock().to_base64()))
        }
        other => Err(failure::instead(&other)),
    }
}
