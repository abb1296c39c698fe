//! The worker protocol's frames and messages, from bytes alone: no worker is linked, so nothing is carried out.

#![no_main]

#[allow(dead_code)]
#[path = "../../crates/worker/src/frame.rs"]
mod frame;
#[allow(dead_code)]
#[path = "../../crates/worker/src/protocol.rs"]
mod protocol;

use frame::{Frame, MAX_DATA_BYTES};
use protocol::{Entry, MachineInfo, Reply, Request};

/// What decodes as a `T` must survive being sent again.
fn decode<T: serde::Serialize + serde::de::DeserializeOwned>(bytes: &[u8]) {
    let encode = |message: &T| serde_json::to_vec(message).expect("a message can be encoded");
    if let Ok(sent) = serde_json::from_slice(bytes).map(|message| encode(&message)) {
        assert_eq!(encode(&serde_json::from_slice(&sent).expect("an encoded message decodes")), sent);
    }
}

fn decode_messages(bytes: &[u8]) {
    decode::<Request>(bytes);
    decode::<Reply<MachineInfo>>(bytes);
    decode::<Reply<Vec<Entry>>>(bytes);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Mutations seldom keep a frame's length right, so messages are also tried bare.
    decode_messages(bytes);
    let mut rest = bytes;
    while let Ok(frame) = Frame::read(&mut rest) {
        assert!(frame.payload.len() <= bytes.len().max(MAX_DATA_BYTES), "a frame grew past the limit");
        decode_messages(&frame.payload);
        let mut sent = Vec::new();
        Frame::encode(frame.kind, frame.channel, &frame.payload, true, &mut sent);
        assert_eq!(Frame::read(&mut &sent[..]).ok(), Some(frame));
    }
});
