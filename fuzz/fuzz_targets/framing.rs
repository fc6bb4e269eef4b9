//! However a stream is cut up, both forms of framing give the same frames and lose no byte.

#![no_main]

use artemis_core_codec::{Frame, FrameError, Framer, PREAMBLE};
use bytes::BytesMut;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|stream: &[u8]| {
    let framer = Framer::new().with_max_frame_size(8192);
    let (whole, whole_end) = all_at_once(framer.clone(), stream);
    let step = usize::from(stream.last().copied().unwrap_or(0)) + 1;
    let (pieces, pieces_end) = in_pieces(framer, stream, step);

    // OpenWire shows only in its thirteenth byte, so a bad length can be noticed first.
    if !matches!(whole_end, Err(FrameError::Foreign(_))) {
        assert_eq!(whole_end, pieces_end);
    }
    assert_eq!(whole, pieces);

    let joined: Vec<u8> = whole.iter().flat_map(Frame::as_bytes).copied().collect();
    let frames = stream.strip_prefix(PREAMBLE).unwrap_or(stream);
    assert!(frames.starts_with(&joined));
    assert_eq!(whole_end.is_ok(), frames.len() == joined.len());
});

fn all_at_once(mut framer: Framer, mut input: &[u8]) -> (Vec<Frame>, Result<(), FrameError>) {
    let mut frames = Vec::new();
    loop {
        match framer.split(&mut input) {
            Ok(Some(frame)) => frames.push(frame.detach()),
            Ok(None) => return (frames, framer.finish(input)),
            Err(error) => return (frames, Err(error)),
        }
    }
}

fn in_pieces(
    mut framer: Framer,
    stream: &[u8],
    step: usize,
) -> (Vec<Frame>, Result<(), FrameError>) {
    let (mut frames, mut buffer) = (Vec::new(), BytesMut::new());
    for piece in stream.chunks(step) {
        buffer.extend_from_slice(piece);
        while let Some(frame) = framer.split_shared(&mut buffer).transpose() {
            match frame {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Err(error)),
            }
        }
    }
    (frames, framer.finish(&buffer))
}
