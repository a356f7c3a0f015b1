//! States, times, numbers and labels as the pages show them.

use sweepr_spec::job::JobState;
use sweepr_spec::text::shorten;

/// A state is never shown by its colour alone.
pub fn glyph(state: &JobState) -> &'static str {
    match state {
        JobState::Waiting => "…",
        JobState::Queued => "○",
        JobState::Running => "▸",
        JobState::Succeeded => "✓",
        JobState::Failed => "✕",
        JobState::Cancelled => "⊘",
        JobState::Skipped => "↷",
        JobState::Pruned => "✂",
    }
}

pub fn time(seconds: &f64) -> String {
    if *seconds < 10.0 {
        format!("{seconds:.1}s")
    } else {
        sweepr_spec::text::duration(*seconds)
    }
}

/// "2026-03-01 14:05 UTC"
pub fn date(timestamp: &str) -> String {
    let to_the_minute = timestamp.get(..16).unwrap_or(timestamp);
    format!("{} UTC", to_the_minute.replace('T', " "))
}

pub fn number(value: &f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        value.to_string()
    } else {
        sweepr_report::figure::number(*value, 6)
    }
}

/// The first line, shortened.
pub fn brief(text: &str) -> String {
    shorten(text.lines().next().unwrap_or_default(), 200)
}

/// A message as a sentence.
pub fn sentence(message: &str) -> String {
    let mut chars = message.chars();
    let first = chars
        .next()
        .map(|c| c.to_uppercase().to_string())
        .unwrap_or_default();
    let stop = if message.ends_with(['.', '?']) {
        ""
    } else {
        "."
    };
    format!("{first}{}{stop}", chars.as_str())
}

pub fn size(bytes: &u64) -> String {
    bytesize::ByteSize(*bytes).to_string()
}
