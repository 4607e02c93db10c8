//! Dates as an image's config and the reports write them.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Datelike, SecondsFormat, Utc};

/// A timestamp is a moment in UTC, which displays in RFC 3339 and to the second.
#[derive(Clone, Copy)]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    pub fn now() -> Self {
        Self(Utc::now())
    }

    /// Reads seconds since 1970, as in `SOURCE_DATE_EPOCH`. RFC 3339 has four digits for the year.
    ///
    /// <https://reproducible-builds.org/specs/source-date-epoch/>
    pub fn from_epoch(seconds: &str) -> Option<Self> {
        let moment = DateTime::from_timestamp(i64::from_str(seconds).ok()?, 0)?;
        (0..=9999).contains(&moment.year()).then_some(Self(moment))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}
