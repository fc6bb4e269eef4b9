//! Any text is settings or an error, and whatever follows a password, neither shows it.

#![no_main]

use artemis_core_client::Settings;
use libfuzzer_sys::fuzz_target;

const PASSWORD: &str = "hunter2";

fuzz_target!(|text: &str| {
    let _ = text.parse::<Settings>();
    if text.contains(&PASSWORD[..2]) || text.contains('%') {
        return;
    }
    for url in [
        format!("tcp://broker?user=ada&password={PASSWORD}{text}"),
        format!("(tcp://broker?user=ada&password={PASSWORD}{text}"),
        format!("tcp://ada:{PASSWORD}@{}", text.replace('@', "")),
    ] {
        let shown = match url.parse::<Settings>() {
            Ok(settings) => format!("{settings:?}"),
            Err(error) => format!("{error} {error:?}"),
        };
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
});
