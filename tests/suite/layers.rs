//! Imports run down the list in `src/lib.rs`, never up.

use crate::lab::REPOSITORY;

#[test]
fn no_layer_imports_one_above_it() {
    let list = std::fs::read_to_string(format!("{REPOSITORY}/src/lib.rs")).unwrap();
    let layers: Vec<_> = list.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    let mut files = 0;
    for (depth, layer) in layers.iter().enumerate() {
        let patterns = [format!("{REPOSITORY}/src/{layer}/**/*.rs"), format!("{REPOSITORY}/src/{layer}.rs")];
        for path in patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(Result::unwrap) {
            let text = std::fs::read_to_string(&path).unwrap();
            // An error has a place in a source, and reading a source can fail: those two need each other.
            for above in layers[..depth].iter().filter(|above| (*layer, **above) != ("error", "source")) {
                assert!(!text.contains(&format!("crate::{above}::")), "{} imports {above}", path.display());
            }
            files += 1;
        }
    }
    assert!(files > layers.len());
}
