//! Holds the code to docs/architecture.md's rule that a module uses only those above it.

use std::{
    fs,
    path::{Path, PathBuf},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The text without its comments, whose links may point anywhere.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of the path that `text` starts with, or of each path in its braces.
fn first_names(text: &str) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::from_iter(words(text).next()), 0);
    for (at, c) in text.char_indices() {
        match c {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 1 && !text[at + 1..].trim_start().starts_with('}') => {
                names.extend(words(&text[at..]).next());
            }
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    names
}

/// The modules in the order that `lib` declares them.
fn modules(lib: &str) -> Vec<&str> {
    let declared = lib.lines().map(|line| line.trim_start_matches("pub "));
    declared.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect()
}

/// The module that `crate::name` is, or is exported from. `None` if it is another crate's.
fn home<'a>(name: &'a str, lib: &'a str) -> Option<&'a str> {
    if name == "simple_string" {
        return Some("types");
    }
    let mut exports = lib.split("use ").skip(1).map(|text| text.split(';').next().unwrap());
    let export = || words(exports.find(|it| words(it).any(|word| word == name))?).next();
    let modules = modules(lib);
    let home = modules.contains(&name).then_some(name).or_else(export);
    home.or_else(|| panic!("what is crate::{name}?")).filter(|home| modules.contains(home))
}

#[test]
fn a_module_uses_only_those_above_it() {
    for folder in ["src", "crates/broker/src"] {
        let folder = Path::new(ROOT).join(folder);
        let lib = code(&folder.join("lib.rs"));
        let layers = modules(&lib);
        for (layer, module) in layers.iter().enumerate() {
            for file in files(&folder.join(module)) {
                for name in code(&file).split("crate::").skip(1).flat_map(first_names) {
                    let allowed = home(name, &lib).is_none_or(|it| layers[..=layer].contains(&it));
                    assert!(allowed, "{} uses crate::{name}, which is below it", file.display());
                }
            }
        }
    }
}

#[test]
fn the_page_lists_the_modules_in_that_order() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with("The codec's layers")).unwrap();
    let cells = section.lines().filter_map(|row| row.split('|').nth(1));
    let listed: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert_eq!(listed, modules(&code(&Path::new(ROOT).join("src/lib.rs"))));
}

#[test]
fn only_wire_names_nom() {
    let source = Path::new(ROOT).join("src");
    for file in files(&source).iter().filter(|file| !file.starts_with(source.join("wire"))) {
        assert!(words(&code(file)).all(|word| word != "nom"), "{} names nom", file.display());
    }
}
