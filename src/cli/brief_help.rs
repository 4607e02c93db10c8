//! `-h`, which fits one screen. `--help` has every flag, with its variable and its default.

use std::ffi::OsString;

use clap::builder::StyledStr;
use clap::{Arg, Command};

/// Where a command has more flags than fit, these are the ones that most people need.
const MAIN_FLAGS: [(&str, &[&str]); 5] = [
    (
        "mirror",
        &[
            "engine",
            "platform",
            "mirror",
            "layout",
            "modules",
            "offline",
            "locked",
            "upgrade",
            "upgrade-base",
            "prune",
            "json",
        ],
    ),
    (
        "build",
        &[
            "base", "tag", "push", "output", "prove", "add", "env", "modules", "locked", "upgrade",
            "json",
        ],
    ),
    ("check", &["against", "locked", "strict", "state", "engine", "platform", "offline", "json"]),
    ("lock-units", &["engine", "platform", "offline", "upgrade", "json"]),
    ("outdated", &["engine", "json"]),
];

/// With no argument at all, clap prints the same.
pub fn is_asked_for(arguments: &[OsString]) -> bool {
    arguments.is_empty() || arguments.iter().any(|argument| argument == "-h")
}

/// It changes nothing but the help.
pub fn shortened(command: Command) -> Command {
    let more = "`tfbake COMMAND -h` shows a command's main flags, and --help all of them.";
    command
        .mut_args(|arg| arg.hide(true))
        .about("Makes init work in a closed network, by a mirror and a runner image")
        .help_template("{about}\n\n{usage-heading} {usage}\n\n{subcommands}{after-help}")
        .after_help(more)
        .mut_subcommands(shortened_subcommand)
}

fn shortened_subcommand(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let main_flags = MAIN_FLAGS.iter().find(|(of, _)| *of == name).map(|(_, flags)| *flags);
    let is_shown = |arg: &Arg| match (main_flags, arg.get_long()) {
        (Some(flags), Some(long)) => flags.contains(&long),
        _ => true,
    };
    let about = first_clause(command.get_about());
    command
        .mut_args(|arg| {
            let help = first_clause(arg.get_help());
            let is_hidden = !is_shown(&arg);
            let arg = arg.help(help).help_heading(None).hide(is_hidden).hide_env(true);
            if arg.get_action().takes_values() { arg.hide_possible_values(true) } else { arg }
        })
        .about(about)
        .after_help(format!("`tfbake {name} --help` has every flag in full, and examples."))
}

fn first_clause(text: Option<&StyledStr>) -> String {
    let text = text.map(StyledStr::to_string).unwrap_or_default();
    let ends = ["; ", " [", ", with ", ", so ", ", as ", ", which ", ": each "]
        .map(|mark| text.find(mark));
    text[..ends.into_iter().flatten().min().unwrap_or(text.len())].to_owned()
}
