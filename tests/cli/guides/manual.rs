//! The manual's links lead somewhere, and the messages that it quotes exist.

use std::fs;
use std::path::PathBuf;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::tools;

/// `name` is the page's path below `docs`.
pub fn page(name: &str) -> String {
    fs::read_to_string(tools::project().join("docs").join(name)).unwrap()
}

/// Returns the language and the text of each code block.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let block = |fenced: &str| {
        let (language, text) = fenced.split_once('\n').unwrap();
        (language.to_owned(), text.to_owned())
    };
    page.split("```").skip(1).step_by(2).map(block).collect()
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(tools::project().join(folder)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// Returns the names by which links reach the headings of a page, as GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let prose: String = page.split("```").step_by(2).collect();
    let anchor = |line: &str| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_every_page_has_a_link_to_it() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = files("docs", "md");
    let mut unlinked = pages.clone();
    let top = ["README.md", "CHANGELOG.md"].map(|name| tools::project().join(name));
    for path in pages.iter().chain(&top) {
        for found in link.captures_iter(&fs::read_to_string(path).unwrap()) {
            let target =
                if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let place = format!("{} in {}", &found[0], path.display());
            let target = target.canonicalize().expect(&place);
            if let Some(anchor) = found.get(2) {
                let anchors = anchors(&fs::read_to_string(&target).unwrap());
                assert!(anchors.iter().any(|own| own == anchor.as_str()), "{place}");
            }
            unlinked.retain(|page| page.canonicalize().unwrap() != target);
        }
    }
    assert_eq!(unlinked, [] as [PathBuf; 0]);
}

#[test]
fn each_message_on_the_troubleshooting_page_is_in_the_source() {
    let source: String =
        files("src", "rs").iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    let source = Regex::new(r"\\\n *").unwrap().replace_all(&source, "");
    let page = page("troubleshooting.md");
    let first_cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    let quotes = Vec::from_iter(first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(quotes.len() > 50, "{quotes:?}");
    for quote in quotes {
        assert!(quote.split('…').all(|part| source.contains(part)), "{quote}");
    }
}
