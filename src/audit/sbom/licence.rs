//! Licence files. One gets an SPDX id only if it has the words of that licence and no others, as a
//! single added sentence can make it another.

use crate::support::hash::Sha256;

/// Each is known by the start of the hash of its `wording`, for each form in which it is commonly
/// copied.
const KNOWN: [(&str, &[&str]); 6] = [
    ("MPL-2.0", &["049ce10fd81d6c93a0f376160c65dea8"]),
    ("MIT", &["81a61d35f6891e560d80c95e831624d3"]),
    (
        "Apache-2.0",
        &[
            "ed54447450d1630935ef0c0c37e91bfb",
            "e8f723043636385d6f2d5d45a7ec5f81",
            "d02060b5620adeb95fd3613c3096eb0a",
            "acab2b6562ed44fc8eae75f967657c63",
            "ab096de5b09d5abf2ebcdad5db944ca5",
        ],
    ),
    ("BSD-2-Clause", &["1328f1513430d5690e86eb9a63ac9031", "04b921d2bc53e319289ef48b43f441a8"]),
    ("BSD-3-Clause", &["d956531a171802808e2edd490063130b"]),
    ("ISC", &["2ca2d1ff4c9cab1849313ddab628dd07"]),
];

/// These are lines that a copy may have or lack, by their letters.
const OPTIONAL_LINES: [&str; 6] = [
    "allrightsreserved",
    "mitlicense",
    "themitlicense",
    "themitlicensemit",
    "isclicense",
    "bsdclauselicense",
];

#[derive(Debug, PartialEq)]
pub enum Licence {
    Known(&'static str),
    Other { file: String, text: String },
}

/// Returns the letters alone, without the copyright notices, so that layout and numbering make no
/// difference.
fn wording(text: &str) -> String {
    let mut wording = String::new();
    for line in text.lines() {
        let line = line.trim_matches([' ', '\t', '#', '*', '\u{feff}']);
        let letters: String = line.to_lowercase().matches(char::is_alphabetic).collect();
        let has_year_or_sign = line.contains(|c: char| c.is_ascii_digit() || "©[{".contains(c))
            || line.contains("(c)");
        let is_notice =
            (line.starts_with("Copyright ") || line.starts_with('©')) && has_year_or_sign;
        if !is_notice && !OPTIONAL_LINES.contains(&letters.as_str()) {
            wording += &letters;
        }
    }
    wording.replace("https", "http")
}

impl Licence {
    pub fn of(file: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let wording = wording(&text);
        let hash = Sha256::of(&wording).to_string();
        for (id, hashes) in KNOWN {
            let is_its_tag = text.contains(id)
                && wording == self::wording(&format!("SPDX-License-Identifier: {id}"));
            if is_its_tag || hashes.iter().any(|known| hash.starts_with(known)) {
                return Self::Known(id);
            }
        }
        Self::Other { file: file.to_owned(), text: text.into_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_words_of_a_licence_give_its_id() {
        let mit = include_str!("../../../LICENSE-MIT");
        for (text, id) in [
            (mit.to_owned(), Some("MIT")),
            (format!("\u{feff}Copyright 2020 Acme\r\n{}", mit.replace('\n', "\r\n")), Some("MIT")),
            (include_str!("../../../LICENSE-APACHE").to_owned(), Some("Apache-2.0")),
            ("SPDX-License-Identifier: MPL-2.0\n".to_owned(), Some("MPL-2.0")),
            ("SPDX-License-Identifier: MPL-1.1\n".to_owned(), None),
            (format!("{mit}\nCopyright holders forbid any sale."), None),
            (format!("{mit}\nIt may not be sold."), None),
            (format!("{mit}\nПродавать нельзя."), None),
        ] {
            let other = || Licence::Other { file: "LICENSE".to_owned(), text: text.clone() };
            assert_eq!(
                Licence::of("LICENSE", text.as_bytes()),
                id.map_or_else(other, Licence::Known)
            );
        }
    }
}
