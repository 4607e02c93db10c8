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

const PATHS: Argument = ("paths", "A folder to scan, or one file");
const ENGINE: Argument = ("engine", "Scan for terraform or opentofu");
const OFFLINE: Argument = ("offline", "Do not contact any provider or module source");
const PLATFORM: Argument = ("platform", "A platform that `terraform init` will run on");
const MIRROR: Argument = ("mirror", "The mirror directory");
const MODULES: Argument = ("modules", "Whether to bake remote modules: bake or skip");
const LOCKED: Argument = ("locked", "Fail if tfbake.lock would change");
const UPGRADE: Argument = ("upgrade", "Upgrade to the newest allowed versions");
const UPGRADE_BASE: Argument = ("upgrade_base", "Pin the base to what its tag names now");
const PRUNE: Argument = ("prune", "Remove what no unit needs from the lock");
const DIGEST: Argument = ("digest", "The digest that the image must have");
const SIGNATURE: Argument = ("signature", "The approver's signature of the digest file");
const KEY: Argument = ("key", "The approver's public key");
const SIGNED: Argument = ("require_signature", "Fail if a package is not signed by its publisher");
const JSON: Argument = ("json", "Print the result as JSON");

const BRIEFS: &[Brief] = &[
    Brief {
        command: "init",
        about: "Writes a tfbake.toml for this repository",
        arguments: &[ENGINE, ("offline", "Do not fetch remote modules"), JSON],
    },
    Brief {
        command: "scan",
        about: "Lists the providers and modules that each unit needs",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            ("allow_unresolved", "Continue even if some of a unit's providers are unknown"),
            JSON,
            ("versions_tf", "Print one versions.tf that covers every unit"),
        ],
    },
    Brief {
        command: "lock",
        about: "Updates tfbake.lock, and downloads only what is new",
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
            ("layout", "Store providers as zips (packed) or folders (unpacked)"),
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
        about: "Builds the runner image, checks it, and saves or pushes it",
        arguments: &[
            PATHS,
            MODULES,
            LOCKED,
            UPGRADE,
            ("base", "The image to build on, or scratch"),
            JSON,
            ("tag", "The name of the runner image"),
            ("push", "Push the image"),
            ("output", "Write the image to this archive"),
            ("prove", "First run `terraform init` in the image"),
            ("add", "Put a file or a folder into the image"),
            ("env", "Set an environment variable in the image"),
        ],
    },
    Brief {
        command: "check",
        about: "Checks that a lock, mirror or image has what the units need",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            ("against", "A directory, a .tar archive, docker://REF or a lock"),
            ("locked", "Also fail if the lock is out of date"),
            ("strict", "Also fail for warnings, and for what was not checked"),
            ("state", "The output of `terraform state pull`"),
            PLATFORM,
            JSON,
        ],
    },
    Brief {
        command: "exec",
        about: "Runs a program with the contents of a mirror directory",
        arguments: &[MIRROR, ("command", "The program and its arguments")],
    },
    Brief {
        command: "lock-units",
        about: "Writes each unit's .terraform.lock.hcl",
        arguments: &[
            PATHS,
            ENGINE,
            OFFLINE,
            PLATFORM,
            ("upgrade", "Upgrade to the newest allowed versions"),
            JSON,
        ],
    },
    Brief {
        command: "outdated",
        about: "Shows newer versions, and what holds them back",
        arguments: &[PATHS, ENGINE, JSON],
    },
    Brief {
        command: "copy",
        about: "Copies an image or a mirror",
        arguments: &[
            ("source", "A mirror directory, an archive or docker://REF"),
            ("destination", "A directory, a .tar file, docker://REF or oci-mirror://REF"),
            ("since", "Leave out the layers that this image has"),
            ("onto", "Take a delta's missing layers from this image"),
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
        about: "Verifies every byte of a mirror or an image",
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
            ("new", "The target to compare it with"),
            ("markdown", "Print Markdown for a change request"),
            ("patch", "Also show the changed lines of modules"),
            JSON,
        ],
    },
    Brief {
        command: "sbom",
        about: "Prints an SBOM in CycloneDX 1.6",
        arguments: &[(
            "target",
            "A mirror directory, a .tar archive, docker://REF or a tfbake.lock",
        )],
    },
    Brief {
        command: "cache",
        about: "Shows the cache's location and size, or empties it",
        arguments: &[
            ("prune", "Empty the cache"),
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
        .about("Makes `terraform init` work in a closed network, with a mirror and a runner image")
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
            .after_help(format!("`tfbake {} --help` shows all flags, and examples.", self.command))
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
