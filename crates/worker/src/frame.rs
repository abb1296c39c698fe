//! The unit on the wire: a kind (one byte), a channel and a length (four little-endian bytes each), and a payload.

use std::io::{self, Read};

/// The most data that one frame carries, so that nothing waits long behind it.
pub(crate) const MAX_DATA_BYTES: usize = 64 << 10;

/// The largest request or reply. These hold whole scripts and lists of files.
pub(crate) const MAX_MESSAGE_BYTES: usize = 256 << 20;

const HEADER_BYTES: usize = 9;

/// Set in the kind of a data frame whose payload is an LZ4 block.
const COMPRESSED: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Opens a channel.
    Request = 1,
    Reply,
    Data,
    ErrorData,
    /// The sender has no more data.
    End,
    /// The sender has consumed this many bytes.
    Credit,
    /// The sender has lost interest in the channel.
    Close,
    Heartbeat,
}

const KINDS: [Kind; 8] =
    [Kind::Request, Kind::Reply, Kind::Data, Kind::ErrorData, Kind::End, Kind::Credit, Kind::Close, Kind::Heartbeat];

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub(crate) kind: Kind,
    pub(crate) channel: u32,
    pub(crate) payload: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("the connection was closed")]
    Closed(#[from] io::Error),
    #[error("the connection carried something other than pipewright's protocol")]
    Malformed,
}

impl Frame {
    pub(crate) fn encode(kind: Kind, channel: u32, payload: &[u8], compress: bool, into: &mut Vec<u8>) {
        let mut kind_byte = kind as u8;
        let mut payload = payload;
        let compressed;
        if compress && kind == Kind::Data {
            compressed = lz4_flex::compress(payload);
            if compressed.len() < payload.len() {
                kind_byte |= COMPRESSED;
                payload = &compressed;
            }
        }
        into.push(kind_byte);
        into.extend(channel.to_le_bytes());
        into.extend((payload.len() as u32).to_le_bytes());
        into.extend(payload);
    }

    pub fn read(from: &mut impl Read) -> Result<Self, FrameError> {
        let mut header = [0; HEADER_BYTES];
        from.read_exact(&mut header)?;
        let [kind, c0, c1, c2, c3, length @ ..] = header;
        let compressed = kind & COMPRESSED != 0;
        let kind = KINDS.into_iter().find(|known| *known as u8 == kind & !COMPRESSED).ok_or(FrameError::Malformed)?;
        let length = u32::from_le_bytes(length) as usize;
        let max_length = if matches!(kind, Kind::Request | Kind::Reply) { MAX_MESSAGE_BYTES } else { MAX_DATA_BYTES };
        if length > max_length {
            return Err(FrameError::Malformed);
        }
        // Memory follows the bytes that arrive, not the length that was claimed.
        let mut payload = Vec::with_capacity(length.min(MAX_DATA_BYTES));
        if from.take(length as u64).read_to_end(&mut payload)? < length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        if compressed {
            payload = lz4_flex::decompress(&payload, MAX_DATA_BYTES).map_err(|_| FrameError::Malformed)?;
        }
        Ok(Self { kind, channel: u32::from_le_bytes([c0, c1, c2, c3]), payload })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_whole_frame_reads_back_and_a_cut_one_never_does(
            kind in 0..KINDS.len(), channel: u32, payload in prop::collection::vec(0..2u8, 0..200), compress: bool, cut: prop::sample::Index,
        ) {
            let mut bytes = Vec::new();
            Frame::encode(KINDS[kind], channel, &payload, compress, &mut bytes);
            prop_assert_eq!(Frame::read(&mut &bytes[..]).unwrap(), Frame { kind: KINDS[kind], channel, payload });
            prop_assert!(Frame::read(&mut &bytes[..cut.index(bytes.len())]).is_err());
        }
    }

    #[test]
    fn a_login_banner_is_not_a_frame() {
        assert!(matches!(Frame::read(&mut &b"Welcome to the lab\n"[..]), Err(FrameError::Malformed)));
    }
}
