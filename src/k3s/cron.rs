//! Validates cron schedules in the dialect of robfig/cron 3. k3s discards that library's parse error,
//! so an invalid `etcd-snapshot-schedule-cron` disables snapshots without a log message.

use super::formats::is_duration;

const DESCRIPTORS: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MAX_DAYS_BY_MONTH: [u32; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/// The values that one field of a schedule accepts.
struct FieldBounds {
    min: u32,
    max: u32,
    /// The names of the values, starting at `min`.
    names: &'static [&'static str],
}

const MINUTES: FieldBounds = FieldBounds { min: 0, max: 59, names: &[] };
const HOURS: FieldBounds = FieldBounds { min: 0, max: 23, names: &[] };
const DAYS: FieldBounds = FieldBounds { min: 1, max: 31, names: &[] };
const MONTHS: FieldBounds = FieldBounds {
    min: 1,
    max: 12,
    names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAYS: FieldBounds =
    FieldBounds { min: 0, max: 6, names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

/// Whether `text` parses as a schedule and matches at least one date.
pub fn is_schedule(text: &str) -> bool {
    let schedule = match text.strip_prefix("CRON_TZ=").or_else(|| text.strip_prefix("TZ=")) {
        Some(rest) => rest.split_once(' ').map_or("", |(_zone, schedule)| schedule.trim()),
        None => text,
    };
    if let Some(interval) = schedule.strip_prefix("@every ") {
        return is_duration(interval);
    }
    DESCRIPTORS.contains(&schedule) || matches_any_date(schedule) == Some(true)
}

/// Returns `None` unless `schedule` consists of five valid fields.
fn matches_any_date(schedule: &str) -> Option<bool> {
    let [minute, hour, day, month, weekday] = schedule.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    MINUTES.parse_field(minute)?;
    HOURS.parse_field(hour)?;
    WEEKDAYS.parse_field(weekday)?;
    let first_day = DAYS.parse_field(day)?.into_iter().min()?;
    let months = MONTHS.parse_field(month)?;
    // A restricted weekday matches independently of the day of the month.
    let is_weekday_restricted = !matches!(weekday, "*" | "?");
    Some(
        is_weekday_restricted
            || months.iter().any(|&month| first_day <= MAX_DAYS_BY_MONTH[month as usize - 1]),
    )
}

impl FieldBounds {
    /// Returns the values that the comma-separated ranges in `field` select.
    fn parse_field(&self, field: &str) -> Option<Vec<u32>> {
        let mut values = Vec::new();
        for item in field.split(',').filter(|item| !item.is_empty()) {
            let (range, step) = match item.split_once('/') {
                Some((range, step)) => (range, Some(step.parse::<usize>().ok().filter(|step| *step > 0)?)),
                None => (item, None),
            };
            let (start, end) = match range.split_once('-') {
                Some((start, end)) => (self.parse_value(start)?, self.parse_value(end)?),
                None if matches!(range, "*" | "?") => (self.min, self.max),
                None if step.is_some() => (self.parse_value(range)?, self.max),
                None => (self.parse_value(range)?, self.parse_value(range)?),
            };
            if start > end {
                return None;
            }
            values.extend((start..=end).step_by(step.unwrap_or(1)));
        }
        (!values.is_empty()).then_some(values)
    }

    fn parse_value(&self, text: &str) -> Option<u32> {
        let named_value = (self.min..).zip(self.names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        let value = named_value.map(|(value, _)| value).or_else(|| text.parse().ok())?;
        (self.min..=self.max).contains(&value).then_some(value)
    }
}
