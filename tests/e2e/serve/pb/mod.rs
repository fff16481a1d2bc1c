//! The Protocol Buffers ports.

mod frames;
mod requests;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use bytes::Bytes;
use prost::Message;

use super::client::{Served, write};
use wire::*;

/// The messages of `riak.proto`, some of which no test sends.
#[allow(dead_code)]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/riak.rs"));
}

/// A connection to one node.
struct Pb(TcpStream);

fn frame(code: u8, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 1).to_be_bytes()[..], &[code], body].concat()
}

impl Pb {
    fn to(served: &Served, node: usize) -> Pb {
        Pb(write(served.pb(node), b""))
    }

    fn write(&mut self, bytes: &[u8]) -> &mut Pb {
        self.0.write_all(bytes).unwrap();
        self
    }

    fn send(&mut self, code: u8, message: impl Message) -> &mut Pb {
        self.write(&frame(code, &message.encode_to_vec()))
    }

    /// The next frame's code and message.
    fn frame(&mut self) -> (u8, Vec<u8>) {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame).unwrap();
        (frame.remove(0), frame)
    }

    #[track_caller]
    fn receive<M: Message + Default>(&mut self, code: u8) -> M {
        let (given, body) = self.frame();
        assert_eq!(given, code, "{}", body.escape_ascii());
        M::decode(&body[..]).unwrap()
    }

    #[track_caller]
    fn done(&mut self, code: u8) {
        assert_eq!(self.frame(), (code, Vec::new()));
    }

    #[track_caller]
    fn error(&mut self) -> String {
        String::from_utf8_lossy(&self.receive::<ErrorResp>(0).errmsg).into()
    }

    #[track_caller]
    fn ping(&mut self) {
        self.send(1, Empty {}).done(2);
    }

    #[track_caller]
    fn read(&mut self, asked: GetReq) -> GetResp {
        self.send(9, asked).receive(10)
    }

    fn is_closed(&mut self) -> bool {
        self.0.read(&mut [0]).is_ok_and(|count| count == 0)
    }
}

fn get(key: &'static str) -> GetReq {
    GetReq {
        bucket: "b".into(),
        key: key.into(),
        ..GetReq::default()
    }
}

fn put(key: &'static str, value: impl Into<Bytes>) -> PutReq {
    let content = Content {
        value: value.into(),
        ..Content::default()
    };
    PutReq {
        bucket: "b".into(),
        key: Some(key.into()),
        content: Some(content),
        ..PutReq::default()
    }
}

fn delete(key: &'static str) -> DelReq {
    DelReq {
        bucket: "b".into(),
        key: key.into(),
        ..DelReq::default()
    }
}

fn range() -> IndexReq {
    IndexReq {
        bucket: "b".into(),
        index: "n_int".into(),
        qtype: QueryType::Range.into(),
        range_min: Some("0".into()),
        range_max: Some("1000".into()),
        ..IndexReq::default()
    }
}

fn job(source: &str) -> MapRedReq {
    let phase = serde_json::json!({"map": {"language": "javascript", "source": source}});
    let job = serde_json::json!({"inputs": "b", "query": [phase]});
    MapRedReq {
        request: job.to_string().into(),
        content_type: "application/json".into(),
    }
}

/// Adds a member to a set in the map `b/m` of type `maps`.
fn add_to_map(member: &'static str) -> DtUpdateReq {
    let update = MapUpdate {
        field: Some(MapField {
            name: "items".into(),
            field_type: FieldType::Set.into(),
        }),
        set_op: Some(SetOp {
            adds: vec![member.into()],
            removes: Vec::new(),
        }),
        ..MapUpdate::default()
    };
    let map_op = Some(MapOp {
        removes: Vec::new(),
        updates: vec![update],
    });
    DtUpdateReq {
        bucket: "b".into(),
        key: Some("m".into()),
        bucket_type: "maps".into(),
        op: Some(DtOp {
            map_op,
            ..DtOp::default()
        }),
        return_body: Some(true),
        ..DtUpdateReq::default()
    }
}

fn set_props(props: BucketProps) -> SetBucketReq {
    SetBucketReq {
        bucket: "b".into(),
        props: Some(props),
        bucket_type: None,
    }
}

fn search(q: &str) -> SearchReq {
    SearchReq {
        q: q.into(),
        index: "people".into(),
        ..SearchReq::default()
    }
}
