//! A difference as plain text, and as Markdown for a change request.

use super::layers::LayerChange;
use super::modules::{FileChange, ModuleChange};
use super::providers::joined;
use super::{Change, Difference, ImageChange};
use crate::artifact::ArtifactPin;
use crate::lock::PinChange;
use crate::support::layout;
use crate::support::phrase::{listing, on_one_line};

/// A style is how names and values from a target are kept from passing for markup or new lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Markdown,
}

/// Counts backticks, of which a fence must have more.
fn longest_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

impl Style {
    pub fn literal(self, text: &str) -> String {
        let text = on_one_line(if text.is_empty() { "\"\"" } else { text });
        if self == Self::Plain {
            return text;
        }
        let longest_run = longest_run(&text);
        let fence = "`".repeat(longest_run + 1);
        let gap = if longest_run > 0 { " " } else { "" };
        format!("{fence}{gap}{text}{gap}{fence}")
    }

    /// Writes a phrase of ours with a target's words in it, as a literal if they could be markup.
    fn phrase(self, text: &str) -> String {
        let is_inert = |c: char| c.is_alphanumeric() || " .,:;/+=-_>()→".contains(c);
        let has_emphasis = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word.starts_with('_'));
        if text.chars().all(is_inert) && !has_emphasis {
            text.to_owned()
        } else {
            self.literal(text)
        }
    }

    /// Writes a patch below an item of an inner list. A line's tabs are kept.
    fn patch(self, patch: &str) -> String {
        let visible = |line: &str| Vec::from_iter(line.split('\t').map(on_one_line)).join("\t");
        let mut lines = Vec::from_iter(patch.split_terminator('\n').map(visible));
        if self == Self::Markdown {
            let fence = "`".repeat(longest_run(patch).max(2) + 1);
            lines.insert(0, format!("{fence}diff"));
            lines.push(fence);
        }
        lines.iter().map(|line| format!("\n    {line}")).collect()
    }

    /// Only a provider's line is wrapped. The others have a target's own text, whose spaces count.
    fn wrapped(self, line: String) -> String {
        if self == Self::Plain { layout::message(&line, "- ".len(), 0) } else { line }
    }

    fn section(self, heading: &str, lines: Vec<String>) -> Option<String> {
        let heading = match self {
            Self::Plain => format!("{heading}:"),
            Self::Markdown => format!("### {heading}"),
        };
        let items: String = lines.iter().map(|line| format!("- {line}\n")).collect();
        (!lines.is_empty()).then(|| format!("{heading}\n\n{items}"))
    }

    fn single(self, heading: &str, change: String) -> String {
        match self {
            Self::Plain => format!("{heading}: {}\n", self.phrase(&change)),
            Self::Markdown => format!("### {heading}\n\n- {}\n", self.phrase(&change)),
        }
    }
}

impl ModuleChange {
    /// Returns its line, with a list of its files below that.
    fn item(&self, style: Style) -> String {
        let mut item = style.literal(&self.pin.to_string());
        if let Some(why) = &self.not_compared {
            item += &format!("\n  - its files are not compared: {}", style.phrase(why));
        }
        for FileChange { name, change, detail, patch } in &self.files {
            item += &format!("\n  - {change} {}", style.literal(name));
            item.extend(detail.iter().map(|detail| format!(" ({})", style.phrase(detail))));
            item.extend(patch.iter().map(|patch| style.patch(patch)));
        }
        item
    }
}

/// A reviewer must see who has signed what enters.
fn tool_line(change: &PinChange) -> String {
    match change {
        PinChange::Added { new: ArtifactPin::Tool(new) }
        | PinChange::Replaced { new: ArtifactPin::Tool(new), .. } => {
            format!("{change}, {}", new.trust)
        }
        _ => change.to_string(),
    }
}

impl ImageChange {
    fn line(&self, style: Style) -> String {
        let name = style.literal(&self.name);
        let [before, after] = [&self.change.before, &self.change.after]
            .map(|side| side.as_deref().map(|words| style.literal(words)));
        let mut line = match (before, after) {
            (Some(before), Some(after)) => format!("changed {name}: {before} -> {after}"),
            (Some(before), None) => format!("removed {name}: {before}"),
            (None, after) => format!("added {name}: {}", after.unwrap_or_default()),
        };
        if !self.is_on_every_platform {
            line += &format!(" (on {})", style.phrase(&joined(&self.platforms)));
        }
        line
    }
}

impl Difference {
    pub fn text(&self, style: Style) -> String {
        let mut sections = Vec::new();
        for (heading, providers) in [
            ("Providers added", &self.added),
            ("Providers removed", &self.removed),
            ("Providers changed", &self.changed),
        ] {
            let lines = providers.iter().map(|provider| {
                let address = style.literal(&provider.address.to_string());
                style.wrapped(format!("{address}: {}", style.phrase(&provider.changes.join("; "))))
            });
            sections.extend(style.section(heading, lines.collect()));
        }
        let modules = self.modules.iter().map(|module| module.item(style));
        sections.extend(style.section("Modules", modules.collect()));
        let tools = self.baked_tools.iter().map(|change| style.literal(&tool_line(change)));
        sections.extend(style.section("Tools", tools.collect()));
        let layers = self.layers.iter().map(|LayerChange { of, change }| {
            format!("{}: {}", style.literal(of), style.phrase(change))
        });
        sections.extend(style.section("Layers", layers.collect()));

        let mut lines = Vec::new();
        if let Some(Change { before, after }) = &self.base {
            lines.push(format!("before: {}", style.literal(&listing(before))));
            lines.push(format!("after: {}", style.literal(&listing(after))));
        }
        lines.extend(self.tools.iter().map(|change| style.phrase(&change.to_string())));
        sections.extend(style.section("Base image", lines));
        if let Some(Change { before, after }) = &self.layout {
            sections.push(style.single("Layout", format!("{before} -> {after}")));
        }
        if let Some(Change { before, after }) = &self.platforms {
            let change = format!("{} -> {}", joined(before), joined(after));
            sections.push(style.single("Image platforms", change));
        }
        for (heading, changes) in [
            ("Files", &self.files),
            ("Variables", &self.variables),
            ("Image settings", &self.settings),
        ] {
            sections.extend(
                style.section(heading, changes.iter().map(|change| change.line(style)).collect()),
            );
        }
        if sections.is_empty() {
            let more =
                if self.is_of_images { " So are the files, variables and settings." } else { "" };
            return format!("The providers and the base are the same.{more}\n");
        }
        sections.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_targets_words_stay_text_in_markdown() {
        for (text, written) in [
            ("1.0.0 -> 2.0.0 for linux_amd64", "1.0.0 -> 2.0.0 for linux_amd64"),
            ("key [x](y) <b> @all", "`key [x](y) <b> @all`"),
            ("key _x_", "`key _x_`"),
            ("a`` b`", "``` a`` b` ```"),
            ("a\n# b\u{202e}", r"`a\n# b\u{202e}`"),
        ] {
            assert_eq!(Style::Markdown.phrase(text), written);
        }
    }
}
