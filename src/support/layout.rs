//! Fits messages and tables into 100 columns. The width is the same for a terminal and for a CI
//! log, so that a message reads the same wherever it is quoted.

use std::sync::LazyLock;

use regex::Regex;

pub const WIDTH: usize = 100;
const GAP: usize = 2;
/// The last column of a table gets at least this much room, as it can wrap.
const LAST_COLUMN: usize = 24;

/// Text in backticks or double quotes counts as one word, as people copy it. No line may start
/// with `::`, which a CI runner takes for a command.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:`[^`]*`|"[^"]*"| +::|[^ ])+"#).expect("it is valid"));

fn width(text: &str) -> usize {
    text.chars().count()
}

/// Wraps a message whose first line starts at the column `start`, and indents its other lines. A
/// line that starts with a space, or a line of TOML, is for copying and is not wrapped.
pub fn message(text: &str, start: usize, indent: usize) -> String {
    let mut lines = text.split('\n');
    let mut out = wrap(lines.next().unwrap_or_default(), start, start.clamp(GAP, 9));
    for line in lines {
        let is_setting = line.split(' ').nth(1) == Some("=");
        let is_verbatim = line.starts_with(' ') || is_setting;
        let line = if is_verbatim { line.to_owned() } else { wrap(line, indent, indent + GAP) };
        out += &format!("\n{:indent$}{line}", "");
    }
    out
}

/// Wraps each line of the text, and indents it by this much more.
pub fn paragraph(indent: usize, text: &str) -> String {
    let wrapped = |line: &str| {
        let words = line.trim_start_matches(' ');
        let start = indent + (line.len() - words.len()).min(WIDTH / 2);
        format!("{:start$}{}\n", "", wrap(words, start, start + GAP))
    };
    text.lines().map(wrapped).collect()
}

/// Wraps one line that starts at the column `start`. A word that is too long stays whole.
fn wrap(line: &str, start: usize, indent: usize) -> String {
    if start + width(line) <= WIDTH {
        return line.to_owned();
    }
    let words = Vec::from_iter(WORD.find_iter(line).map(|word| word.as_str()));
    let mut lines = Vec::new();
    let (mut rest, mut column) = (&words[..], start);
    while !rest.is_empty() {
        let (taken, left) = rest.split_at(words_that_fit(rest, WIDTH.saturating_sub(column)));
        lines.push(taken.join(" "));
        (rest, column) = (left, indent);
    }
    lines.join(&format!("\n{:indent$}", ""))
}

/// A line ends after a clause where it can, so that a phrase that people search for stays whole.
fn words_that_fit(words: &[&str], room: usize) -> usize {
    let mut used = 0;
    let mut clause_end = None;
    for (index, word) in words.iter().enumerate() {
        used += width(word);
        if used > room && index > 0 {
            return clause_end.unwrap_or(index);
        }
        if word.ends_with([',', ';', ':', '.']) && used >= room / 3 {
            clause_end = Some(index + 1);
        }
        used += 1;
    }
    words.len()
}

/// Lines up rows that have the same number of columns, and returns the text of each row.
pub fn table<Row: AsRef<[String]>>(indent: usize, rows: &[Row]) -> Vec<String> {
    let rows = Vec::from_iter(rows.iter().map(Row::as_ref));
    let starts = column_starts(indent, &rows);
    rows.iter().map(|row| row_text(indent, row, &starts)).collect()
}

/// Where the columns do not fit, the widest cells are left out of the count, and stick out.
fn column_starts(indent: usize, rows: &[&[String]]) -> Vec<usize> {
    let Some(last) = rows.first().map(|row| row.len() - 1) else { return Vec::new() };
    let widest_below = |column: usize, limit: usize| {
        let widths = rows.iter().map(|row| width(&row[column]));
        widths.filter(|width| *width < limit).max().unwrap_or(0)
    };
    let mut widths = Vec::from_iter((0..last).map(|column| widest_below(column, WIDTH)));
    let room = WIDTH - indent - GAP * last - widest_below(last, usize::MAX).min(LAST_COLUMN);
    while widths.iter().sum::<usize>() > room {
        let widest = (0..last).max_by_key(|column| widths[*column]).unwrap_or(0);
        widths[widest] = widest_below(widest, widths[widest]);
    }
    let mut starts = vec![indent];
    for width in widths {
        starts.push(starts[starts.len() - 1] + width + GAP);
    }
    starts
}

/// After a cell that sticks out, the row goes on in the next line.
fn row_text(indent: usize, row: &[String], starts: &[usize]) -> String {
    let mut out = String::new();
    let mut column = 0;
    for (cell, &start) in row.iter().zip(starts).filter(|(cell, _)| !cell.is_empty()) {
        let longest_word = WORD.find_iter(cell).map(|word| width(word.as_str())).max();
        let latest_start = WIDTH.saturating_sub(longest_word.unwrap_or(0)).max(indent + GAP);
        let start = start.min(latest_start);
        if column > 0 && column + GAP > start {
            out.push('\n');
            column = 0;
        }
        let text = wrap(cell, start, start.max(indent + GAP));
        out += &format!("{}{text}", " ".repeat(start - column));
        column = text.rsplit_once('\n').map_or(start + width(&text), |(_, last)| width(last));
    }
    out + "\n"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_line_ends_after_a_clause_and_never_inside_a_command() {
        let long = "x".repeat(60);
        assert_eq!(
            message(&format!("{long}: the provider is not in the mirror of this runner"), 7, 4),
            format!("{long}:\n       the provider is not in the mirror of this runner")
        );
        assert_eq!(
            paragraph(2, &format!("{long} run `tfbake mirror --platform darwin_arm64` now")),
            format!("  {long} run\n    `tfbake mirror --platform darwin_arm64` now\n")
        );
    }

    #[test]
    fn wrapping_makes_no_command_for_a_ci_runner_and_survives_any_indent() {
        assert!(!paragraph(0, &format!("{} ::error::x", "x".repeat(95))).contains("\n "));
        assert!(paragraph(0, &format!("{}x", " ".repeat(70_000))).len() <= WIDTH);
    }

    #[test]
    fn lines_for_copying_are_not_wrapped() {
        let words = "word ".repeat(30);
        for line in [format!("  docker {words}"), format!("exclude = [{words}]")] {
            assert_eq!(
                message(&format!("do this:\n{line}"), 0, 4),
                format!("do this:\n    {line}")
            );
        }
    }

    #[test]
    fn one_wide_cell_does_not_move_the_other_rows() {
        let wide = "w".repeat(95);
        let rows = [["a", "1.0", "x"], [&wide, "2.0", "y"]].map(|row| row.map(String::from));
        assert_eq!(
            table(2, &rows),
            ["  a  1.0  x\n".to_owned(), format!("  {wide}\n     2.0  y\n")]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn everything_fits_and_no_word_is_lost(
            rows in prop::collection::vec(prop::array::uniform4("([a-zé]{1,70},? ){0,3}[a-z]{1,9}"), 1..5),
        ) {
            let all = rows.concat().join(" ");
            for text in [table(2, &rows).concat(), paragraph(4, &all), message(&all, 0, 4)] {
                prop_assert!(text.lines().all(|line| width(line) <= WIDTH), "{text}");
                prop_assert!(text.split_whitespace().eq(all.split_whitespace()), "{text}");
            }
        }
    }
}
