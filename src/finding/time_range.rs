//! A time that is known only within bounds.

use std::{fmt, iter::Sum, ops::Add};

use serde::{Serialize, Serializer};

use crate::text::counted;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

/// In seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TimeRange {
    pub least: u64,
    pub most: u64,
}

/// One end of a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Least,
    Most,
}

impl TimeRange {
    pub const fn exactly(seconds: u64) -> Self {
        Self { least: seconds, most: seconds }
    }

    pub fn at(self, bound: Bound) -> u64 {
        match bound {
            Bound::Least => self.least,
            Bound::Most => self.most,
        }
    }

    /// How long two things take that begin together.
    pub fn side_by_side(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }

    /// The narrowest range that includes both.
    pub fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// To a hundredth of a minute, rounded outwards.
    pub fn serialize_minutes<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Minutes {
            least: f64,
            most: f64,
        }
        let minutes = Minutes {
            least: (self.least * 100 / MINUTE) as f64 / 100.0,
            most: (self.most * 100).div_ceil(MINUTE) as f64 / 100.0,
        };
        minutes.serialize(serializer)
    }
}

impl Add for TimeRange {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { least: self.least + other.least, most: self.most + other.most }
    }
}

impl Sum for TimeRange {
    fn sum<I: Iterator<Item = Self>>(ranges: I) -> Self {
        ranges.fold(Self::default(), Add::add)
    }
}

/// Such as `3 to 5 minutes`, rounded outwards.
impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { least, most } = *self;
        if most >= 3 * HOUR {
            let in_hours = |minutes: u64| match (minutes / 60, minutes % 60) {
                (0, minutes) => format!("{minutes} min"),
                (hours, 0) => format!("{hours} h"),
                (hours, minutes) => format!("{hours} h {minutes} min"),
            };
            let shortest = in_hours(least / MINUTE);
            let longest = in_hours(most.div_ceil(MINUTE));
            if shortest != longest {
                write!(f, "{shortest} to ")?;
            }
            return f.write_str(&longest);
        }
        let is_in_whole_minutes = most > 0 && least % MINUTE == 0 && most % MINUTE == 0;
        let (length, unit) = if most >= 5 * MINUTE || is_in_whole_minutes {
            (MINUTE, "minute")
        } else {
            (1, "second")
        };
        let shortest = least / length;
        let longest = most.div_ceil(length);
        if shortest == 0 && longest > 0 {
            f.write_str("up to ")?;
        } else if shortest < longest {
            write!(f, "{shortest} to ")?;
        }
        f.write_str(&counted(longest as usize, unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_rounded_outwards_in_the_unit_that_suits_it() {
        for (least, most, words) in [
            (0, 0, "0 seconds"),
            (0, 30, "up to 30 seconds"),
            (20, 95, "20 to 95 seconds"),
            (60, 60, "1 minute"),
            (180, 300, "3 to 5 minutes"),
            (179, 301, "2 to 6 minutes"),
            (3000, 10_801, "50 min to 3 h 1 min"),
            (14_400, 14_400, "4 h"),
        ] {
            assert_eq!(TimeRange { least, most }.to_string(), words);
        }
    }
}
