//! The order and the headings of the flags in `--help`, for the commands that have many.

use clap::Command;

const COMMANDS: [&str; 3] = ["lock", "mirror", "build"];

/// Each heading comes with the names of its flags' fields. The usual flags come first, under
/// clap's own heading.
const GROUPS: [(Option<&str>, &[&str]); 6] = [
    (None, &["base", "tag", "push", "output", "locked", "prove", "json"]),
    (
        Some("What to scan"),
        &["engine", "platform", "modules", "offline", "allow_unresolved", "require_path"],
    ),
    (
        Some("Versions"),
        &[
            "upgrade",
            "upgrade_provider",
            "upgrade_module",
            "upgrade_tool",
            "upgrade_base",
            "pin_from",
            "prune",
            "require_signature",
        ],
    ),
    (Some("What goes into the image"), &["add", "env", "launcher", "all_platforms"]),
    (Some("Mirror"), &["mirror", "no_mirror", "layout"]),
    (
        Some("Special cases"),
        &[
            "no_push",
            "no_check",
            "container_engine",
            "mirror_path",
            "cli_config_path",
            "media_types",
            "single_member_gzip",
        ],
    ),
];

pub fn grouped(command: Command) -> Command {
    command.mut_subcommands(|inner| {
        if COMMANDS.contains(&inner.get_name()) { with_groups(inner) } else { inner }
    })
}

/// clap prints the headings in the order of their flags, and `mut_arg` moves a flag to the end.
fn with_groups(mut command: Command) -> Command {
    let flags = GROUPS.iter().flat_map(|(heading, ids)| ids.iter().map(move |id| (*heading, id)));
    for (position, (heading, id)) in flags.enumerate() {
        if command.get_arguments().any(|arg| arg.get_id() == id) {
            command = command.mut_arg(id, |arg| arg.help_heading(heading).display_order(position));
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::GROUPS;
    use crate::cli::Cli;

    #[test]
    fn the_groups_have_each_flag_of_build_once() {
        let cli = Cli::command();
        let flags = cli.find_subcommand("build").unwrap().get_arguments();
        let flags = flags.filter(|arg| !arg.is_positional());
        let mut flags = Vec::from_iter(flags.map(|arg| arg.get_id().as_str()));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, ids)| ids.iter().copied()));
        flags.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(flags, grouped);
    }
}
