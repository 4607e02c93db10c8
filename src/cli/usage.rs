//! Where clap's own ways would not do: it must show no login, and take no empty variable.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::{
    PathBufValueParser, StringValueParser, TypedValueParser, ValueParser, ValueParserFactory,
};
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::image::BaseName;
use crate::inspect::Location;
use crate::net::WrittenUrl;
use crate::oci::Reference;
use crate::support::environment::Environment;
use crate::support::error::Problem;

/// This parser does not repeat a value that it refuses, as clap's own would. Redacting the value
/// would not do: a comma in a password has split it in two by now.
#[derive(Clone)]
pub struct Unquoted<T>(PhantomData<T>);

impl<T> TypedValueParser for Unquoted<T>
where
    T: FromStr<Err = Problem> + Clone + Send + Sync + 'static,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        let text = StringValueParser::new().parse_ref(command, arg, value)?;
        text.parse().map_err(|problem| {
            let name = arg.map(ToString::to_string).unwrap_or_default();
            let message = format!("invalid value for '{name}': {problem}");
            command.clone().error(ErrorKind::ValueValidation, message)
        })
    }
}

impl ValueParserFactory for Reference {
    type Parser = Unquoted<Self>;

    fn value_parser() -> Self::Parser {
        Unquoted(PhantomData)
    }
}

impl ValueParserFactory for BaseName {
    type Parser = Unquoted<Self>;

    fn value_parser() -> Self::Parser {
        Unquoted(PhantomData)
    }
}

impl ValueParserFactory for Location {
    type Parser = Unquoted<Self>;

    fn value_parser() -> Self::Parser {
        Unquoted(PhantomData)
    }
}

/// Redacts an argument in the wrong place, which clap quotes.
pub fn redacted(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if let Some(ContextValue::String(text)) = error.get(kind) {
            let url = WrittenUrl::new(text);
            if url.has_login() || text.contains("://") {
                error.insert(kind, ContextValue::String(url.to_string()));
            }
        }
    }
    error
}

/// Adjusts every argument of the command and of its subcommands.
pub fn adjusted(command: clap::Command, environment: &Environment) -> clap::Command {
    command
        .mut_args(|arg| without_login_in_path(with_variable_adjusted(arg, environment)))
        .mut_subcommands(|inner| adjusted(inner, environment))
}

fn with_variable_adjusted(arg: clap::Arg, environment: &Environment) -> clap::Arg {
    let Some(name) = arg.get_env() else { return arg };
    // CI systems set an undefined variable to the empty string, which clap would take for a value.
    if environment.raw(&name.to_string_lossy()) == Some("") {
        return arg.env(None);
    }
    // `--help` would show the present value.
    arg.hide_env_values(true)
}

/// A URL that is given for a file would be printed as that file's name.
fn without_login_in_path(arg: clap::Arg) -> clap::Arg {
    if arg.get_value_parser().type_id() != ValueParser::path_buf().type_id() {
        return arg;
    }
    arg.value_parser(PathBufValueParser::new().try_map(|path: PathBuf| {
        if WrittenUrl::new(path.to_string_lossy()).is_url_with_login() {
            return Err("it must be a file or a folder of this machine");
        }
        Ok(path)
    }))
}
