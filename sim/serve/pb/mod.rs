//! Riak's Protocol Buffers interface. `riak.proto` lists the messages and their codes.

mod connection;
mod content;
mod datatype;
mod fields;
mod job;
mod listing;
mod object;
mod props;
mod reply;
mod search;

/// The messages of `riak.proto`.
#[allow(unnameable_types)]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/riak.rs"));
}

use bytes::Bytes;
use prost::Message;

pub(super) use connection::serve;
use reply::{Answer, Refusal, Reply};

use super::{RIAK_VERSION, Session, node_name};

/// The most bytes in a message, apart from a put's value and a job. Two bytes on the wire can be
/// an item of a list that takes a hundred times as many in memory.
const MAX_STRUCTURE_BYTES: usize = 4 << 20;

/// Answers one frame. The `client_id` lasts as long as the connection.
async fn answer(session: &Session, client_id: &mut Bytes, frame: &[u8]) -> Answer {
    let [code, body @ ..] = frame else {
        return Err("The frame is empty: it needs a message code".into());
    };
    match code {
        1 => Ok(Reply::empty(2)),
        3 => {
            let client_id = client_id.clone();
            Ok(Reply::of(4, &wire::ClientId { client_id }))
        }
        5 => {
            *client_id = read::<wire::ClientId>(body)?.client_id;
            session.set_client_id(client_id);
            Ok(Reply::empty(6))
        }
        7 => Ok(server_info(session)),
        9 => object::get(session, read(body)?).await,
        11 => object::put(session, read_put(body)?).await,
        13 => object::delete(session, read(body)?).await,
        15 => listing::buckets(session, read(body)?),
        17 => listing::keys(session, read(body)?),
        19 => props::of_bucket(session, read(body)?),
        21 => props::set_bucket(session, read(body)?).await,
        23 => job::run(session, decode(body)?),
        25 => listing::index(session, read(body)?),
        27 => search::query(session, read(body)?).await,
        29 => props::reset_bucket(session, read(body)?).await,
        31 => props::of_type(session, read(body)?),
        32 => props::set_type(session, read(body)?).await,
        33 => object::preflist(session, read(body)?),
        50 => datatype::update_counter(session, read(body)?).await,
        52 => datatype::get_counter(session, read(body)?).await,
        54 => search::indexes(session, read(body)?),
        56 => search::create_index(session, read(body)?),
        57 => search::delete_index(session, read(body)?),
        58 => search::schema(session, read(body)?),
        60 => search::put_schema(session, read(body)?),
        80 => datatype::fetch(session, read(body)?).await,
        82 => datatype::update(session, read(body)?).await,
        253 | 255 => Err("Security not enabled; STARTTLS not allowed.".into()),
        _ => Err(format!("Unknown message code: {code}")),
    }
}

fn server_info(session: &Session) -> Reply {
    let info = wire::ServerInfoResp {
        node: Some(node_name(session.node).into()),
        server_version: Some(RIAK_VERSION.into()),
    };
    Reply::of(8, &info)
}

/// Decoding from a slice copies each field, so a stored value does not keep its frame alive.
fn decode<M: Message + Default>(body: &[u8]) -> Result<M, Refusal> {
    M::decode(body).map_err(|cause| format!("Malformed message: {cause}"))
}

fn read<M: Message + Default>(body: &[u8]) -> Result<M, Refusal> {
    limit_structure(body.len())?;
    decode(body)
}

fn read_put(body: &[u8]) -> Result<wire::PutReq, Refusal> {
    /// A put of which all is skipped but the value.
    #[derive(Message)]
    struct Put {
        #[prost(message, required, tag = "4")]
        content: Value,
    }
    #[derive(Message)]
    struct Value {
        #[prost(bytes, required, tag = "1")]
        value: Vec<u8>,
    }
    if body.len() > MAX_STRUCTURE_BYTES {
        limit_structure(body.len() - decode::<Put>(body)?.content.value.len())?;
    }
    decode(body)
}

fn limit_structure(bytes: usize) -> Result<(), Refusal> {
    if bytes <= MAX_STRUCTURE_BYTES {
        return Ok(());
    }
    let limit = MAX_STRUCTURE_BYTES >> 20;
    let message = format!("The message is past the limit of {limit} MiB, a put's value aside");
    Err(message)
}
