#![no_main]

use push::source::Source;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match push::yaml::parse(&Source::new("fuzz.yml", text)) {
        Ok(tree) => _ = tree.literal().to_string(),
        Err(error) => _ = error.to_string(),
    }
});
