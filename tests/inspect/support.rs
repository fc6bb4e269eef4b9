//! Running the tool, and building streams for it.

use std::{
    fs,
    io::Read,
    process::{Command, Output},
};

use artemis_core_codec::{
    ChannelId, Encode, PREAMBLE, Version,
    message::MessageBuilder,
    packet::{
        Connect, ConnectResponse, CreditGrant, CreditRequest, Exception, NullResponse, SendMessage,
    },
    types::{ExceptionCode, Handshake},
};
use flate2::read::GzDecoder;
use serde_json::Value;

pub const TOOL: &str = env!("CARGO_BIN_EXE_artemis-inspect");

#[derive(Debug, PartialEq)]
pub struct Run {
    pub status: i32,
    pub out: String,
    pub errors: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let errors = String::from_utf8(output.stderr).unwrap();
        let status = output.status.code().unwrap_or_else(|| panic!("killed: {errors}"));
        Self { status, out: String::from_utf8(output.stdout).unwrap(), errors }
    }
}

impl Run {
    #[track_caller]
    pub fn clean(self) -> Self {
        assert_eq!((self.status, &*self.errors), (0, ""), "{}", self.out);
        self
    }

    /// Checks that it failed, and said `cause`.
    #[track_caller]
    pub fn says(self, cause: &str) -> Self {
        assert_eq!(self.status, 1, "{self:?}");
        assert!(
            self.errors.contains(cause) || self.out.contains(cause),
            "no {cause:?} in {self:?}"
        );
        self
    }

    /// Checks that it read everything, found nothing, and said `hint`.
    #[track_caller]
    pub fn finds_nothing(self, hint: &str) -> Self {
        assert!(self.status == 3 && self.out.is_empty() && self.errors.contains(hint), "{self:?}");
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The lines of `decode --json` that hold a decoded packet.
    pub fn packets(&self) -> Vec<Value> {
        self.json().into_iter().filter(|line| line.get("fields").is_some()).collect()
    }

    #[track_caller]
    pub fn only_row(&self) -> Value {
        let [row] = self.json().try_into().unwrap();
        row
    }
}

/// Runs the tool with `arguments` and then a file for each input, named `a`, `b` and so on.
pub fn inspect(arguments: &str, inputs: &[&[u8]]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(TOOL);
    command.current_dir(&folder).args(arguments.split(' '));
    for (input, name) in inputs.iter().zip('a'..) {
        fs::write(folder.path().join(name.to_string()), input).unwrap();
        command.arg(name.to_string());
    }
    command.output().unwrap().into()
}

pub fn testdata(name: &str) -> Vec<u8> {
    fs::read(format!("{}/testdata/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A capture that the interop tests recorded, unpacked.
pub fn recorded(name: &str) -> Vec<u8> {
    let mut capture = Vec::new();
    GzDecoder::new(&testdata(&format!("captures/{name}.pcap.gz"))[..])
        .read_to_end(&mut capture)
        .unwrap();
    capture
}

pub fn conversation(name: &str) -> [Vec<u8>; 2] {
    ["client", "broker"].map(|side| testdata(&format!("conversations/{name}.{side}.bin")))
}

pub fn frame_on(channel: i64, packet: impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.encode(ChannelId(channel), Version::LATEST, &mut bytes).unwrap();
    bytes
}

pub fn frame(packet: impl Encode) -> Vec<u8> {
    frame_on(10, packet)
}

pub fn client_opening() -> Vec<u8> {
    let connect = Connect::new().with_handshake(Handshake::new(Version::LATEST));
    [&PREAMBLE[..], &frame_on(1, connect)].concat()
}

pub fn broker_opening() -> Vec<u8> {
    frame_on(1, ConnectResponse::new(true).with_handshake(Handshake::new(Version::LATEST)))
}

pub fn request(credits: i32, address: &str) -> Vec<u8> {
    frame(CreditRequest::new(credits, address.into()))
}

pub fn grant(credits: i32, address: &str) -> Vec<u8> {
    frame(CreditGrant::new(credits, address.into()))
}

/// One that asks for no reply.
pub fn send(body_size: usize, address: &str) -> Vec<u8> {
    let (mut builder, body) = (MessageBuilder::new(), vec![7; body_size]);
    frame(SendMessage::new(builder.address(address).bytes(&body)).with_requires_response(false))
}

pub fn blocking_send(address: &str) -> Vec<u8> {
    frame(SendMessage::new(MessageBuilder::new().address(address).bytes(b"")))
}

pub fn reply() -> Vec<u8> {
    frame(NullResponse::new())
}

pub fn exception(code: ExceptionCode, words: &str) -> Vec<u8> {
    frame(Exception::new(code).with_message(Some(words.into())))
}

/// The row's verdict, with a question mark unless it is certain.
pub fn verdict(row: &Value) -> String {
    format!("{}{}", row["verdict"].as_str().unwrap(), if row["certain"] == true { "" } else { "?" })
}

#[track_caller]
pub fn assert_says(row: &Value, expected: &str, words: &str) {
    let reason = row["reason"].as_str().unwrap_or_default();
    assert!(verdict(row) == expected && reason.contains(words), "{row}");
}

/// A frame of any content.
pub fn raw_frame(code: i8, payload: &[u8]) -> Vec<u8> {
    let length = (9 + payload.len() as u32).to_be_bytes();
    [&length[..], &[code as u8], &10i64.to_be_bytes(), payload].concat()
}
