//! `-h`, which fits one screen. `--help` has every flag, with its variable and its default.

use std::ffi::OsString;

use clap::Command;

/// A brief is what `-h` says of one command. It shows only the arguments that are listed here.
struct Brief {
    command: &'static str,
    about: &'static str,
    arguments: &'static [Argument],
}

/// This is the name of an argument's field, and its line.
type Argument = (&'static str, &'static str);

const PATHS: Argument = ("paths", "A folder to walk, or one file");
const ENGINE: Argument = ("engine", "Whose rules and default registry apply");
const OFFLINE: Argument = ("offline", "Contact no provider or module source");
const PLATFORM: Argument = ("platform", "A platform that init will run on");
const MIRROR: Argument = ("mirror", "The mirror directory");
const MODULES: Argument = ("modules", "What becomes of remote modules");
const LOCKED: Argument = ("locked", "Fail if tfbake.lock would change");
const UPGRADE: Argument = ("upgrade", "Choose all versions and module pins again");
const UPGRADE_BASE: Argument = ("upgrade_base", "Pin the base again");
const PRUNE: Argument = ("prune", "Drop what no unit needs from the lock");
const DIGEST: Argument = ("digest", "The digest that the image must have");
const SIGNATURE: Argument = ("signature", "A signature over the digest file");
const KEY: Argument = ("key", "The public key that must have made it");
const SIGNED: Argument =
    ("require_signature", "Fail for a package that its publisher did not sign");
const JSON: Argument = ("json", "Print the result as JSON");

const BRIEFS: &[Brief] = &[
    Brief {
        command: "init",
        about: "Looks at the repository and writes a short tfbake.toml",
        arguments: &[ENGINE, ("offline", "Fetch no remote module"), JSON],
    },
    Brief {
        command: "scan",
        about: "Lists the providers that each unit needs",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            ("allow_unresolved", "Go on although a unit's providers cannot all be known"),
            JSON,
            ("versions_tf", "Print one versions.tf that covers every unit"),
        ],
    },
    Brief {
        command: "lock",
        about: "Writes tfbake.lock alone, and downloads only what is new",
        arguments: &[PATHS, ENGINE, PLATFORM, MODULES, UPGRADE, UPGRADE_BASE, PRUNE, JSON],
    },
    Brief {
        command: "mirror",
        about: "Downloads and verifies the providers and modules into a mirror",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            PLATFORM,
            MIRROR,
            ("layout", "packed keeps zips, and unpacked keeps folders"),
            MODULES,
            LOCKED,
            UPGRADE,
            UPGRADE_BASE,
            PRUNE,
            JSON,
        ],
    },
    Brief {
        command: "build",
        about: "Assembles the runner image and saves or pushes it",
        arguments: &[
            PATHS,
            MODULES,
            LOCKED,
            UPGRADE,
            ("base", "The image to build on, or scratch"),
            JSON,
            ("tag", "The image's name"),
            ("push", "Push the image"),
            ("output", "Write the image to this archive"),
            ("prove", "First run the job's init in the image"),
            ("add", "Put a file or a folder into the image"),
            ("env", "Set a variable in the image"),
        ],
    },
    Brief {
        command: "check",
        about: "Answers whether a target has what every unit needs",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            ("against", "A directory, a .tar archive, docker://REF or a lock"),
            ("locked", "Also fail where build --locked would"),
            ("strict", "Also fail for what was not checked, and for each warning about the job"),
            ("state", "The output of `terraform state pull`"),
            PLATFORM,
            JSON,
        ],
    },
    Brief {
        command: "exec",
        about: "Runs a program against a mirror directory",
        arguments: &[MIRROR, ("command", "The program and its arguments")],
    },
    Brief {
        command: "lock-units",
        about: "Writes every unit's .terraform.lock.hcl",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            PLATFORM,
            ("upgrade", "Move every pin to the newest version that is allowed"),
            JSON,
        ],
    },
    Brief {
        command: "outdated",
        about: "Shows what is pinned, what is newer, and what holds it back",
        arguments: &[PATHS, ENGINE, JSON],
    },
    Brief {
        command: "copy",
        about: "Copies an image or a mirror",
        arguments: &[
            ("source", "A mirror directory, an archive or docker://REF"),
            ("destination", "A directory, a .tar file, docker://REF or oci-mirror://REF"),
            ("since", "Write a delta against this image"),
            ("onto", "Take the layers that a delta lacks from this image"),
            ("split", "Write the archive in parts of this size"),
            ("tag", "The name that `docker load` gives the image"),
            DIGEST,
            SIGNATURE,
            KEY,
            SIGNED,
            JSON,
        ],
    },
    Brief {
        command: "verify",
        about: "Reads every byte of a mirror or an image",
        arguments: &[
            ("target", "A mirror directory, an archive or docker://REF"),
            DIGEST,
            SIGNATURE,
            KEY,
            SIGNED,
            JSON,
        ],
    },
    Brief {
        command: "diff",
        about: "Shows how two mirrors, images or locks differ",
        arguments: &[
            ("old", "A mirror directory, a .tar archive, docker://REF or a lock"),
            ("new", "The same"),
            ("markdown", "Print the text for a change request"),
            ("patch", "Also show the changed lines of modules"),
            JSON,
        ],
    },
    Brief {
        command: "sbom",
        about: "Prints a CycloneDX 1.6 bill of materials",
        arguments: &[(
            "target",
            "A mirror directory, a .tar archive, docker://REF or a tfbake.lock",
        )],
    },
    Brief {
        command: "cache",
        about: "Shows where the cache is and how large, and prunes it",
        arguments: &[
            ("prune", "Empty it, once no other run is using it"),
            ("keep_locked", "With --prune, keep what this project's tfbake.lock pins"),
            JSON,
        ],
    },
    Brief {
        command: "completions",
        about: "Prints a completion script for a shell",
        arguments: &[("shell", "")],
    },
    Brief {
        command: "man",
        about: "Prints the man page, or writes one for each command",
        arguments: &[("folder", "Write tfbake.1, tfbake-build.1 and the others into this folder")],
    },
];

/// With no argument at all, clap prints the same.
pub fn is_asked_for(arguments: &[OsString]) -> bool {
    arguments.is_empty() || arguments.iter().any(|argument| argument == "-h")
}

/// Changes nothing except the help.
pub fn shortened(command: Command) -> Command {
    command
        .mut_args(|arg| arg.hide(true))
        .about("Makes init work in a closed network, by a mirror and a runner image")
        .help_template("{about}\n\n{usage-heading} {usage}\n\n{subcommands}{after-help}")
        .after_help("`tfbake COMMAND -h` shows a command's main flags, and --help all of them.")
        .mut_subcommands(|command| {
            match BRIEFS.iter().find(|it| it.command == command.get_name()) {
                Some(brief) => brief.apply_to(command),
                None => command,
            }
        })
}

impl Brief {
    fn apply_to(&self, command: Command) -> Command {
        command
            .mut_args(|arg| {
                let Some((_, help)) = self.arguments.iter().find(|(id, _)| arg.get_id() == id)
                else {
                    return arg.hide(true);
                };
                let arg = arg.help(help).help_heading(None).hide_env(true);
                if arg.get_action().takes_values() { arg.hide_possible_values(true) } else { arg }
            })
            .about(self.about)
            .after_help(format!(
                "`tfbake {} --help` has every flag in full, and examples.",
                self.command
            ))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::BRIEFS;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_a_brief_that_names_its_own_arguments() {
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let brief = BRIEFS.iter().find(|brief| brief.command == name).expect(name);
            for (id, _) in brief.arguments {
                assert!(command.get_arguments().any(|arg| arg.get_id() == id), "{name} {id}");
            }
        }
    }
}
