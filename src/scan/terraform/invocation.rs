//! The flags and variables that the engine is run with: `TF_CLI_ARGS`, and Terragrunt's `extra_arguments`.

use std::path::Path;

use crate::hcl::syntax::Block;
use crate::hcl::values::{Members, ScopeId, Value, text};
use crate::hcl::{Cause, Fork, Place};
use crate::scan::eval::{ConfigLayer, Decision, opaque};
use crate::scan::reading::Reading;
use crate::support::files;

/// The engines put each of these before the flags that they have, so the later one here wins.
pub const ARGUMENT_VARIABLES: [&str; 2] = ["TF_CLI_ARGS_init", "TF_CLI_ARGS"];
/// These may have their value in the next argument.
const TAKE_VALUES: [&str; 7] = [
    "var",
    "var-file",
    "test-directory",
    "backend-config",
    "lockfile",
    "plugin-dir",
    "from-module",
];

/// An invocation is the flags and the variables with which the engine runs a command.
#[derive(Default)]
pub struct Invocation {
    pub flags: Vec<Flag>,
    /// These are objects of variables that are set for the engine, of which the last wins.
    pub environments: Vec<Value>,
}

/// A flag is one argument of the command, if it can be known.
pub enum Flag {
    /// Its name has no dashes. The value may have holes.
    Known { name: String, value: String, place: Place },
    /// This may be any number of any flags.
    Unknown(Cause),
}

/// This is an argument, or something unknown in the place of any number of them.
type Argument = (Place, Value);

impl Invocation {
    /// Returns the values of the flags of this name, with their places.
    pub fn values<'i>(&'i self, wanted: &'i str) -> impl Iterator<Item = (&'i str, &'i Place)> {
        self.flags.iter().filter_map(move |flag| match flag {
            Flag::Known { name, value, place } if name == wanted => Some((value.as_str(), place)),
            _ => None,
        })
    }
}

impl Reading<'_> {
    pub fn invocation(
        &mut self,
        command: &str,
        unit: Option<ScopeId>,
        place: &Place,
    ) -> Result<Invocation, Cause> {
        let mut environments = Vec::new();
        let mut extra = Vec::new();
        if let Some(unit) = unit {
            let folder = files::parent(&self.evaluator.own_layer(unit).file.path).to_owned();
            for (place, settings) in self.extra_arguments(command, unit)? {
                extra.extend(
                    self.arguments_of(&settings, &folder)
                        .into_iter()
                        .map(|value| (place.clone(), value)),
                );
                environments
                    .extend(settings.get("env_vars").filter(|value| !value.is_null()).cloned());
            }
        }
        let mut arguments = Vec::new();
        for name in ARGUMENT_VARIABLES.map(|name| name.replace("init", command)) {
            let name = name.as_str();
            let extra = environments
                .iter()
                .rev()
                .find_map(|variables| self.evaluator.member(variables, name).ok());
            let Some(line) = extra.or_else(|| self.evaluator.steering(&[name], place)) else {
                continue;
            };
            arguments.extend(
                self.words(name, line, place)?.into_iter().map(|value| (place.clone(), value)),
            );
        }
        arguments.extend(extra);
        Ok(Invocation { flags: self.flags(arguments), environments })
    }

    /// Returns the settings of the blocks that apply to the command. Of two with one label, the winner
    /// takes the loser's turn.
    fn extra_arguments(
        &mut self,
        command: &str,
        unit: ScopeId,
    ) -> Result<Vec<(Place, Members)>, Cause> {
        let layers = self.evaluator.layers(unit)?;
        let mut blocks: Vec<(&str, &ConfigLayer, Block)> = Vec::new();
        for layer in layers.iter().rev() {
            for terraform in layer.blocks("terraform", 0)? {
                let own = terraform.body.blocks("extra_arguments", 1);
                for block in
                    own.map_err(|flaw| Cause::new(layer.file.place(flaw.line), flaw.reason))?
                {
                    let label = block.labels[0];
                    match blocks.iter_mut().find(|(earlier, ..)| *earlier == label) {
                        Some(earlier) => *earlier = (label, layer, block),
                        None => blocks.push((label, layer, block)),
                    }
                }
            }
        }
        let mut applying = Vec::new();
        for (label, layer, block) in blocks {
            let place = layer.file.place(block.line);
            let Some(commands) = block.body.attribute("commands") else { continue };
            let commands = self.evaluator.value(layer.context(), commands);
            let applies = match self.evaluator.known_texts(&commands, "the commands", &place) {
                Ok(commands) => Decision::Made(commands.iter().any(|listed| listed == command)),
                Err(cause) => {
                    self.evaluator.decide(Fork::default().then(("extra_arguments", label)), cause)
                }
            };
            match applies {
                Decision::Made(false) => {}
                Decision::Made(true) => {
                    applying.push((place, self.evaluator.attributes(layer.context(), block.body)))
                }
                Decision::Open(cause) => {
                    let unknown = ["arguments", "env_vars"]
                        .map(|name| (name.to_owned(), opaque(cause.clone())));
                    applying.push((place, unknown.into()));
                }
            }
        }
        Ok(applying)
    }

    fn arguments_of(&mut self, settings: &Members, unit_folder: &Path) -> Vec<Value> {
        let items = |name| match settings.get(name) {
            None | Some(Value::Null(_)) => Vec::new(),
            Some(list) => list.as_items().map_or_else(|_| vec![list.clone()], <[Value]>::to_vec),
        };
        let may_exist = |file: &Value| match file.to_text() {
            Ok(path) if !text::has_hole(&path.string) => {
                self.evaluator.disk.exists(&files::resolve(unit_folder, &path.string))
            }
            _ => true,
        };
        let mut arguments = items("arguments");
        let optional = items("optional_var_files").into_iter().filter(may_exist);
        for file in items("required_var_files").into_iter().chain(optional) {
            arguments.extend(["-var-file".into(), file]);
        }
        arguments
    }

    /// Splits a variable's value as a shell would.
    fn words(&mut self, name: &str, line: Value, place: &Place) -> Result<Vec<Value>, Cause> {
        let Value::Text(line) = line else { return Ok(vec![line]) };
        let words = shlex::split(&line.string).ok_or_else(|| {
            Cause::new(place.clone(), format!("{name} has a quote that is not closed"))
        })?;
        for word in &words {
            if let Some((_, value)) = word.trim_start_matches("-var=").split_once('=') {
                self.evaluator.secrets.insert((value.to_owned(), name.to_owned()));
            }
        }
        Ok(words.into_iter().map(Value::from).collect())
    }

    fn flags(&mut self, arguments: Vec<Argument>) -> Vec<Flag> {
        let mut flags = Vec::new();
        let mut arguments = arguments.into_iter();
        while let Some((place, argument)) = arguments.next() {
            let written = self.text(&argument);
            let (name, value) = match written.trim_start_matches('-').split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (written.trim_start_matches('-'), None),
            };
            if let Some(cause) = self.evaluator.hole_in(name) {
                flags.push(Flag::Unknown(
                    cause.makes_unknown("the arguments of `terraform init`", &place),
                ));
            } else if TAKE_VALUES.contains(&name) {
                let value = value.or_else(|| arguments.next().map(|(_, next)| self.text(&next)));
                flags.push(Flag::Known {
                    name: name.to_owned(),
                    value: value.unwrap_or_default(),
                    place,
                });
            }
        }
        flags
    }

    fn text(&mut self, argument: &Value) -> String {
        self.evaluator.text_or_hole(argument).unwrap_or_default().string.clone()
    }
}
