#![no_main]

use push::inventory::Inventory;
use push::source::Source;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Long numbers only make large ranges, which are slow and all alike.
    if text.split(|c: char| !c.is_ascii_digit()).any(|number| number.len() > 2) || text.matches('[').count() > 6 {
        return;
    }
    let mut inventory = Inventory::load(&[]).unwrap();
    if inventory.read_text(&Source::new("hosts", text)).is_ok() {
        _ = inventory.select(text.lines().last().unwrap_or_default());
    }
});
