//! Values as the engines' library, cty, has them. Where tfbake cannot give exactly what cty gives,
//! the answer is unknown, and never nearly right.

mod convert;
mod number;
pub mod text;
mod types;
mod unify;
mod value;

pub use self::convert::{convert, set_of};
pub use self::number::Number;
pub use self::text::Text;
pub use self::types::{Attributes, Type};
pub use self::unify::unify;
pub use self::value::{Entry, Members, ScopeId, Section, Shape, Value};

pub type Answer<T> = Result<T, Failure>;

/// A failure says why an operation gives no value. The two kinds must not be mixed up, since `try`
/// catches the first.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The engines fail too, for this reason.
    Refused(String),
    /// tfbake cannot tell what the engines make of this.
    Unsure(String),
}

impl Failure {
    pub fn unsure(what: &str) -> Self {
        Self::Unsure(format!("a scan does not evaluate {what}"))
    }

    pub fn into_reason(self) -> String {
        match self {
            Self::Refused(reason) | Self::Unsure(reason) => reason,
        }
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}
