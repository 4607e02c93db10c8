//! Where clap's own ways would not do: it must show no login, and take no empty variable.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{
    PathBufValueParser, StringValueParser, TypedValueParser, ValueParser, ValueParserFactory,
};
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::environment::Environment;
use crate::error::Problem;
use crate::net::WrittenUrl;
use crate::oci::Reference;
use crate::transport::Location;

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

impl ValueParserFactory for Location {
    type Parser = Unquoted<Self>;

    fn value_parser() -> Self::Parser {
        Unquoted(PhantomData)
    }
}

/// For an argument in the wrong place, which clap quotes.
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

/// `--help` would show the present value of each flag's variable.
pub fn without_variable_values(command: clap::Command) -> clap::Command {
    let hide =
        |arg: clap::Arg| if arg.get_env().is_some() { arg.hide_env_values(true) } else { arg };
    command.mut_args(hide).mut_subcommands(without_variable_values)
}

/// A URL that is given for a file would be printed as that file's name.
pub fn without_logins_in_paths(command: clap::Command) -> clap::Command {
    let refuse_login = |path: PathBuf| {
        if WrittenUrl::new(path.to_string_lossy()).is_url_with_login() {
            return Err("it must be a file or a folder of this machine");
        }
        Ok(path)
    };
    let guard = |arg: clap::Arg| {
        let is_path = arg.get_value_parser().type_id() == ValueParser::path_buf().type_id();
        if is_path {
            arg.value_parser(PathBufValueParser::new().try_map(refuse_login))
        } else {
            arg
        }
    };
    command.mut_args(guard).mut_subcommands(without_logins_in_paths)
}

/// CI systems set an undefined variable to the empty string, which clap would take for a value.
pub fn without_empty_variables(command: clap::Command, environment: &Environment) -> clap::Command {
    let is_empty = |arg: &clap::Arg| {
        arg.get_env().is_some_and(|name| environment.raw(&name.to_string_lossy()) == Some(""))
    };
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(|inner| without_empty_variables(inner, environment))
}
