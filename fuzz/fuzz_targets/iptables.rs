//! No text makes the parsers panic, and a rule that we understand is read back as itself from what we write.

#![no_main]

use push::resource::firewall::{Family, Rule, RulesFile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = RulesFile::parse(text);
    let words: Vec<_> = text.split(' ').map(String::from).collect();
    for family in [Family::V4, Family::V6] {
        Rule::saved(text, family).is_understood();
        if let Some(rule) = Rule::typed(&words, family).ok().filter(Rule::is_understood) {
            // The blank keeps the two from being equal by their text alone.
            assert_eq!(rule, Rule::saved(&format!("{rule} "), family));
        }
    }
});
