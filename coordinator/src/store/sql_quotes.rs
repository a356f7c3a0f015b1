//! Telling text from names, among what a query has in double quotes.

/// After these, a word in double quotes is usually meant as text: `WHERE state = "failed"`.
const BEFORE_TEXT: [&str; 10] = [
    "=", ">", "<", "|", "LIKE", "GLOB", "IS", "THEN", "ELSE", "WHEN",
];

/// What a bracket holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    List,
    Arguments,
    Query,
}

/// Wherever `text` stands in double quotes and in a place for text, it becomes `''`. Elsewhere it has to be a name.
pub fn without_text(query: &str, text: &str) -> String {
    let quoted = format!("\"{}\"", text.replace('"', "\"\""));
    let mut is_in_between = false;
    let mut rewritten = String::new();
    let mut previous = String::new();
    let mut brackets = Vec::new();
    let mut rest = query;
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after;
        let word = token.to_uppercase();
        match (word.as_str(), brackets.last_mut()) {
            ("(", _) if previous == "IN" => brackets.push(Bracket::List),
            ("(", _) => brackets.push(Bracket::Arguments),
            (")", _) => _ = brackets.pop(),
            ("SELECT" | "BY", Some(innermost)) => *innermost = Bracket::Query,
            _ => {}
        }
        let is_item = match brackets.last() {
            Some(Bracket::List) => previous == "(" || previous == ",",
            // A format or a JSON path may also come first.
            Some(Bracket::Arguments) => previous == "," || token.contains(['%', '$']),
            _ => false,
        };
        let is_bound = is_in_between && (previous == "BETWEEN" || previous == "AND");
        is_in_between =
            word == "BETWEEN" || (is_in_between && (previous != "AND" || word.trim().is_empty()));
        let is_joined = rest.trim_start().starts_with("||");
        if token == quoted
            && (is_item || is_bound || is_joined || BEFORE_TEXT.contains(&previous.as_str()))
        {
            rewritten += "''";
        } else {
            rewritten += token;
        }
        if !word.trim().is_empty() && (word != "NOT" || previous != "IS") {
            previous = word;
        }
    }
    rewritten
}

/// Of a quoted text, a comment, a word or one other character.
fn token_length(text: &str) -> usize {
    for (opening, closing) in [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/")] {
        let Some(inner) = text.strip_prefix(opening) else {
            continue;
        };
        let mut end = 0;
        while let Some(found) = inner[end..].find(closing) {
            end += found + closing.len();
            // A quote within is written twice.
            if opening != closing || !inner[end..].starts_with(closing) {
                return opening.len() + end;
            }
            end += closing.len();
        }
        return text.len();
    }
    match text.find(|c: char| !c.is_alphanumeric() && c != '_') {
        Some(0) => text.chars().next().map_or(1, char::len_utf8),
        Some(end) => end,
        None => text.len(),
    }
}
