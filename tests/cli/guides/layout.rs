//! The rule of `docs/contributing/architecture.md` that imports point down.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

#[test]
fn a_module_imports_only_those_that_main_lists_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declaration = Regex::new(r"(?m)^mod (\w+);").unwrap();
    let import = Regex::new(r"crate::(\w+|\{[^}]*)").unwrap();
    let names = |pattern: &Regex, file: &Path| -> Vec<String> {
        let text = fs::read_to_string(file).unwrap();
        pattern.captures_iter(&text).map(|found| found[1].to_owned()).collect()
    };
    let modules = names(&declaration, &source.join("main.rs"));
    assert!(modules.len() > 20, "{modules:?}");
    for (rank, module) in modules.iter().enumerate() {
        for entry in WalkDir::new(source.join(module)).into_iter().map(Result::unwrap) {
            if entry.file_type().is_dir() {
                continue;
            }
            for imports in names(&import, entry.path()) {
                let mut words = imports.split(['{', ',', ' ', '\n']);
                let above = words.find(|word| modules[..rank].iter().any(|name| name == word));
                assert_eq!(above, None, "{}", entry.path().display());
            }
        }
    }
}
