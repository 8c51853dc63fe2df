#![no_main]

use futures_util::FutureExt;
use push::remote::process::{Stream, Watch};
use tokio::io::AsyncReadExt;

const MARKER: &[u8] = b"\nmark ";

// However a reply is cut into packets, its frames and their markers add up to what was sent.
libfuzzer_sys::fuzz_target!(|packets: (Vec<u8>, Vec<u8>)| {
    let sent = [&packets.0[..], &packets.1].concat();
    let mut stream = Stream::new(std::io::Cursor::new(packets.0).chain(std::io::Cursor::new(packets.1)));
    let watch = Watch { patience: None, on_line: Some(&|line| assert!(!line.contains(&b'\n'))) };
    let mut received = Vec::new();
    while let Some(Ok(frame)) = stream.watch_until(MARKER, watch).now_or_never() {
        assert!(!frame.windows(MARKER.len()).any(|window| window == MARKER));
        received.extend([&frame[..], MARKER].concat());
    }
    received.extend(stream.buffer);
    assert_eq!(received, sent);
});
