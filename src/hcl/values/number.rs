//! Numbers as cty has them: binary floats whose precision is 512 bits where they were parsed and
//! 64 where they were counted, rounded to even: <https://pkg.go.dev/math/big#Float>.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

use super::{Answer, Failure};

const PARSED_BITS: u64 = 512;
const COUNTED_BITS: u64 = 64;
/// Past this power of ten, Go rounds twice as it parses.
const LARGEST_EXPONENT: usize = 200;
const MOST_BITS: u64 = 2048;

/// This is a number of HCL. It is never an infinity or a negative zero: what would give one is
/// unknown.
#[derive(Clone, Debug)]
pub struct Number {
    value: Arc<BigRational>,
    precision: u64,
}

impl Number {
    pub fn parse(text: &str) -> Answer<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) =
            unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        if matches!(unsigned, "inf" | "Inf") {
            return Err(out_of_range());
        }
        if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
        {
            return Err("a number is required".into());
        }
        let exponent = exponent.parse::<i16>().map_err(|_| out_of_range())?;
        if unsigned.contains(['p', 'P'])
            || digits.len() + usize::from(exponent.unsigned_abs()) > LARGEST_EXPONENT
        {
            return Err(out_of_range());
        }
        let digits: BigInt = digits.parse().map_err(|_| out_of_range())?;
        let value = power(10, i32::from(exponent) - fraction.len() as i32) * digits;
        let magnitude = Self::rounded(value, PARSED_BITS)?;
        if text.starts_with('-') { magnitude.negate() } else { Ok(magnitude) }
    }

    pub fn whole(value: BigInt) -> Answer<Self> {
        let precision = value.bits().max(COUNTED_BITS);
        Self::rounded(value.into(), precision)
    }

    fn rounded(value: BigRational, precision: u64) -> Answer<Self> {
        if value.numer().bits().max(value.denom().bits()) > MOST_BITS {
            return Err(out_of_range());
        }
        Ok(Self { value: Arc::new(round_to_bits(value, precision)), precision })
    }

    pub fn add(&self, other: &Self) -> Answer<Self> {
        Self::rounded(&*self.value + &*other.value, self.precision.max(other.precision))
    }

    pub fn subtract(&self, other: &Self) -> Answer<Self> {
        Self::rounded(&*self.value - &*other.value, self.precision.max(other.precision))
    }

    /// The precision grows as far as the product needs, up to that of a parsed number.
    pub fn multiply(&self, other: &Self) -> Answer<Self> {
        self.refuse_negative_zero(other)?;
        let product = Self::rounded(&*self.value * &*other.value, PARSED_BITS)?;
        let mantissa = product.value.numer();
        let needed = mantissa.bits() - mantissa.trailing_zeros().unwrap_or(0);
        Ok(Self { precision: needed.max(self.precision).max(other.precision), ..product })
    }

    pub fn divide(&self, other: &Self) -> Answer<Self> {
        self.refuse_negative_zero(other)?;
        self.quotient(other)
    }

    fn quotient(&self, other: &Self) -> Answer<Self> {
        if other.value.is_zero() {
            return Err(Failure::unsure("a division by zero"));
        }
        Self::rounded(&*self.value / &*other.value, self.precision.max(other.precision))
    }

    pub fn modulo(&self, other: &Self) -> Answer<Self> {
        if other.value.is_zero() {
            return Ok(self.clone());
        }
        let times = round_to_bits(self.quotient(other)?.value.trunc(), self.precision);
        let taken = round_to_bits(times * &*other.value, self.precision);
        Self::rounded(&*self.value - taken, self.precision)
    }

    fn refuse_negative_zero(&self, other: &Self) -> Answer<()> {
        let has_zero = self.value.is_zero() || other.value.is_zero();
        if has_zero && (self.is_negative() || other.is_negative()) {
            return Err(Failure::unsure("a negative zero"));
        }
        Ok(())
    }

    pub fn negate(&self) -> Answer<Self> {
        self.refuse_negative_zero(&Self::from(-1_i64))?;
        Ok(self.with(-&*self.value))
    }

    pub fn abs(&self) -> Self {
        self.with(self.value.abs())
    }

    pub fn ceil(&self) -> Self {
        self.with(self.value.ceil())
    }

    pub fn floor(&self) -> Self {
        self.with(self.value.floor())
    }

    fn with(&self, value: BigRational) -> Self {
        Self { value: Arc::new(value), precision: self.precision }
    }

    pub fn is_negative(&self) -> bool {
        self.value.is_negative()
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }

    pub fn to_whole(&self) -> Answer<BigInt> {
        if !self.value.is_integer() {
            return Err("a whole number is required".into());
        }
        Ok(self.value.to_integer())
    }

    pub fn to_i64(&self) -> Answer<i64> {
        Ok(self.to_whole()?.to_i64().ok_or("the number is too large")?)
    }

    /// Writes it without a sign, and with exactly this many digits after the point.
    pub fn fixed(&self, places: usize) -> String {
        let digits = round_to_even(&(self.value.abs() * power(10, places as i32)));
        with_point(&digits, places)
    }
}

fn out_of_range() -> Failure {
    Failure::unsure("a number of this size")
}

fn power(base: i32, exponent: i32) -> BigRational {
    BigRational::from_integer(base.into()).pow(exponent)
}

fn round_to_even(value: &BigRational) -> BigInt {
    let floor = value.floor().to_integer();
    let rounds_up = match (value - &floor).cmp(&power(2, -1)) {
        Ordering::Equal => floor.bit(0),
        order => order.is_gt(),
    };
    floor + u8::from(rounds_up)
}

fn round_to_bits(value: BigRational, bits: u64) -> BigRational {
    if value.is_integer() && value.numer().bits() <= bits {
        return value;
    }
    let mut length = value.numer().bits() as i32 - value.denom().bits() as i32;
    if value.abs() >= power(2, length) {
        length += 1;
    }
    let last_bit = power(2, length - bits as i32);
    last_bit.clone() * round_to_even(&(value / last_bit))
}

fn with_point(digits: &BigInt, places: usize) -> String {
    let mut text = format!("{:0>width$}", digits.to_string(), width = places + 1);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    text
}

/// Writes the fewest digits that are read back as this number, without an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let magnitude = self.value.abs();
        let whole_digits = magnitude.to_integer().to_string();
        f.write_str(if self.is_negative() { "-" } else { "" })?;
        if magnitude.is_integer() && magnitude.numer().bits() <= self.precision {
            return f.write_str(&whole_digits);
        }
        let mut places = 1 - whole_digits.len() as i32;
        loop {
            let digits = round_to_even(&(&magnitude * power(10, places)));
            let candidate = power(10, -places) * &digits;
            if round_to_bits(candidate.clone(), self.precision) == magnitude {
                return match usize::try_from(places) {
                    Ok(places) => f.write_str(&with_point(&digits, places)),
                    Err(_) => write!(f, "{}", candidate.to_integer()),
                };
            }
            places += 1;
        }
    }
}

/// cty compares fractions by their text, so that the precision does not set them apart.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        if self.precision == other.precision || self.value.is_integer() || other.value.is_integer()
        {
            return self.value == other.value;
        }
        self.to_string() == other.to_string()
    }
}

impl From<i64> for Number {
    fn from(count: i64) -> Self {
        Self { value: Arc::new(BigInt::from(count).into()), precision: COUNTED_BITS }
    }
}

impl From<usize> for Number {
    fn from(count: usize) -> Self {
        Self::from(count as i64)
    }
}
