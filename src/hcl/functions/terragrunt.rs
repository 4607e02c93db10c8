//! Those of Terragrunt's own functions that look at nothing but their arguments.

use super::{Args, Function, Input, MANY, deep_merge};
use crate::hcl::values::{Answer, Failure, Members, Value};
use crate::support::go_version::{self, Undecided};

pub const FUNCTIONS: &[Function] = &[
    Function::new("deep_merge", 0..=MANY, |args| {
        let mut merged = Value::from(Members::new());
        for arg in args.0.iter().filter(|arg| !arg.is_null()) {
            arg.as_members()?;
            merged = deep_merge(&merged, &arg.without_types())?;
        }
        Ok(merged)
    })
    .taking(Input::Partial),
    Function::new("constraint_check", 2..=2, constraint_check),
    Function::new("get_terraform_commands_that_need_vars", 0..=0, |_| {
        Ok(Value::strings(["apply", "console", "destroy", "import", "plan", "push", "refresh"]))
    }),
    Function::new("get_terraform_commands_that_need_locking", 0..=0, |_| {
        Ok(Value::strings(["apply", "destroy", "import", "plan", "refresh", "taint", "untaint"]))
    }),
    Function::new("get_terraform_commands_that_need_input", 0..=0, |_| {
        Ok(Value::strings(["apply", "import", "init", "plan", "refresh"]))
    }),
    Function::new("get_terraform_commands_that_need_parallelism", 0..=0, |_| {
        Ok(Value::strings(["apply", "plan", "destroy"]))
    }),
];

fn constraint_check(args: Args) -> Answer<Value> {
    match go_version::check(&args.text(0)?, &args.text(1)?) {
        Ok(holds) => Ok(holds.into()),
        Err(Undecided::Malformed(what)) => Err(format!("{what} is malformed").into()),
        Err(Undecided::Unsupported(what)) => Err(Failure::unsure(what)),
    }
}
