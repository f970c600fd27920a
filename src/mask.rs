//! Takes credentials out of the cluster's messages as they come in, so that neither a report nor a
//! saved file repeats them.
//!
//! Two sorts of message can hold one. A failed call quotes the URL that was called, and a webhook's
//! URL may have a token in its path. A denial is worded by a policy or a webhook, which may quote
//! any part of the object that it refused.

use std::cmp::Reverse;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

const MASK: &str = "***";

/// What follows one of these in a refusal may quote the object. What precedes it names the cause.
const QUOTE_MARKERS: [&str; 2] = [" denied request: ", " denied the request: "];

/// Shorter values, such as `1` or `on`, are no secret, and would match all over a message.
const SHORTEST_SECRET: usize = 4;
/// The length of an AWS secret key.
const SHORTEST_TOKEN: usize = 40;

/// Masks the parts of each URL that can hold a credential.
pub fn urls(message: &str) -> String {
    let mut masked = String::with_capacity(message.len());
    let mut rest = message;
    while let Some((before, after)) = rest.split_once("://") {
        // Go's HTTP client puts the URL that it called in quotes: `Post "https://host/path": EOF`.
        let is_called = before.trim_end_matches(char::is_alphanumeric).ends_with('"');
        let ends_url = |c: char| c.is_whitespace() || matches!(c, '"' | '\\');
        let (url, after_url) = after.split_at(after.find(ends_url).unwrap_or(after.len()));
        masked += &format!("{before}://{}", url_without_credentials(url, is_called));
        rest = after_url;
    }
    masked + rest
}

/// `url` has no scheme. One that was not called is usually a link to a manual, and keeps its path.
fn url_without_credentials(url: &str, is_called: bool) -> String {
    let (authority, path) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    let authority = match authority.rsplit_once('@') {
        Some((_user_and_password, host)) => format!("{MASK}@{host}"),
        None => authority.to_owned(),
    };
    if is_called && !path.is_empty() {
        return format!("{authority}/{MASK}");
    }
    match path.split_once('?') {
        Some((path, _query)) => format!("{authority}{path}?{MASK}"),
        None => format!("{authority}{path}"),
    }
}

/// Masks each word that looks like a key or a token: a long mix of capitals, small letters and
/// digits. Names and identifiers are shorter, or lack one of the three.
pub fn tokens(message: &str) -> String {
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '_' | '-');
    let is_token = |word: &str| {
        let classes = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
        word.len() >= SHORTEST_TOKEN
            && classes.iter().all(|is_of_class| word.chars().any(|c| is_of_class(&c)))
    };
    let mut masked = String::with_capacity(message.len());
    for piece in message.split_inclusive(|c| !is_in_token(c)) {
        let word = piece.trim_end_matches(|c| !is_in_token(c));
        masked += if is_token(word) { MASK } else { word };
        masked += &piece[word.len()..];
    }
    masked
}

/// Masks each of `secrets`.
pub fn values<'a>(message: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut secrets = Vec::from_iter(secrets);
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets.into_iter().fold(message.into(), |masked, secret| without(&masked, secret))
}

/// `urls`, for `#[serde(deserialize_with)]`.
pub fn deserialize_message<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    String::deserialize(json).map(|message| urls(&message))
}

/// Whether this refusal has words that may quote the refused object.
pub fn may_quote_object(refusal: &str) -> bool {
    split_at_quote(refusal).is_some()
}

/// Masks the environment values, commands, arguments and data of `object` in a refusal of it, or
/// of a pod that was made from its template.
pub fn refusal_of(object: &Value, refusal: &str) -> String {
    let Some((cause, words)) = split_at_quote(refusal) else { return urls(refusal) };
    let mut words = words.to_owned();
    for secret in secrets_in(object) {
        // The message may have been through `urls` already.
        words = without(&without(&words, &secret), &urls(&secret));
    }
    urls(&format!("{cause}{words}"))
}

/// Without the object there is no telling which words are its values, so none of them is kept.
pub fn refusal_of_unread_object(refusal: &str) -> String {
    match split_at_quote(refusal) {
        Some((cause, _)) => format!("{}{MASK} (the Event has the rest)", urls(cause)),
        None => urls(refusal),
    }
}

fn split_at_quote(refusal: &str) -> Option<(&str, &str)> {
    let marker_ends =
        QUOTE_MARKERS.iter().filter_map(|marker| Some(refusal.find(marker)? + marker.len()));
    marker_ends.min().map(|end| refusal.split_at(end))
}

/// Each way in which a message may spell one of the object's private values, the longest first.
fn secrets_in(object: &Value) -> Vec<String> {
    let mut values = Vec::new();
    collect_private_values(object, &mut values);

    let mut secrets = Vec::new();
    for value in values {
        let quoted = Value::from(value).to_string();
        secrets.push(quoted[1..quoted.len() - 1].to_owned());
        secrets.extend(value.lines().map(|line| line.trim().to_owned()));
        // A policy may take `--password=hunter2` apart, and quote only the value.
        let settings = value.split_whitespace().filter_map(|word| word.split_once('='));
        secrets.extend(settings.map(|(_name, setting)| setting.to_owned()));
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET && secret.parse::<bool>().is_err());
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
}

fn collect_private_values<'a>(json: &'a Value, values: &mut Vec<&'a str>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| collect_private_values(item, values)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("env" | "httpHeaders", Value::Array(pairs)) => {
                        values.extend(pairs.iter().filter_map(|pair| pair["value"].as_str()));
                    }
                    ("command" | "args", Value::Array(words)) => {
                        values.extend(words.iter().filter_map(Value::as_str));
                    }
                    ("data" | "stringData", Value::Object(entries)) => {
                        values.extend(entries.values().filter_map(Value::as_str));
                    }
                    _ => collect_private_values(field, values),
                }
            }
        }
        _ => {}
    }
}

fn without(words: &str, secret: &str) -> String {
    let masked = words.replace(secret, MASK);

    // A long message is cut, perhaps in the middle of the secret.
    let Some(kept) = masked.strip_suffix("...") else { return masked };
    let lengths = (SHORTEST_SECRET..secret.len().min(kept.len() + 1)).rev();
    let mut beginnings = lengths.filter_map(|length| secret.get(..length));
    match beginnings.find_map(|beginning| kept.strip_suffix(beginning)) {
        Some(before) => format!("{before}{MASK}..."),
        None => masked,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DENIED: &str = "ValidatingAdmissionPolicy 'shop' with binding 'shop' denied request: ";

    #[test]
    fn a_url_loses_whatever_can_hold_a_credential() {
        for (message, masked) in [
            (
                r#"Post "https://hook.test:8443/v1/s3cret?timeout=10s": EOF"#,
                r#"Post "https://hook.test:8443/***": EOF"#,
            ),
            (r#"("Post \"https://[::1]/s3cret\": EOF")"#, r#"("Post \"https://[::1]/***\": EOF")"#),
            (r#"Post "https://hook.test/s3c..."#, r#"Post "https://hook.test/***"#),
            ("at postgres://me:s3@cret@db/shop now", "at postgres://***@db/shop now"),
            ("see https://wiki.test/rules?key=s3cret", "see https://wiki.test/rules?***"),
            ("see https://wiki.test/rules, or ask", "see https://wiki.test/rules, or ask"),
            ("é://", "é://"),
        ] {
            assert_eq!(urls(message), masked);
            assert_eq!(urls(masked), masked);
        }
    }

    #[test]
    fn a_token_is_masked_and_a_long_name_is_not() {
        let key = "Ab1/".repeat(10);
        assert_eq!(tokens(&format!("key={key}, é {key}")), "key=***, é ***");
        let names =
            "Ec2LaunchTemplateVersionMismatch: eks-web-5e5e5e5e-1111-4222-8333-444444444444";
        assert_eq!(tokens(names), names);
    }

    #[test]
    fn a_denial_keeps_its_words_and_loses_the_objects_values() {
        let container = json!({
            "env": [
                {"name": "PASSWORD", "value": "hunter2hunter2"},
                {"name": "KEY", "value": "first line\nsecond \"line\""},
                {"name": "DATABASE", "value": "postgres://me:pw@db/private"},
                {"name": "TEAM", "value": "shop"},
                {"name": "DEBUG", "value": "true"},
                {"name": "LEVEL", "value": "a"},
            ],
            "args": ["--token=opensesame"],
        });
        let workload = json!({"spec": {"template": {"spec": {"initContainers": [container]}}}});
        for (words, masked) in [
            ("PASSWORD=hunter2hunter2 is plain text", "PASSWORD=*** is plain text"),
            (r#"has "first line\nsecond \"line\"""#, r#"has "***""#),
            ("has first line\nsecond \"line\"", "has ***\n***"),
            ("uses postgres://me:pw@db/private", "uses ***"),
            ("uses postgres://***@db/private", "uses ***"),
            ("the token opensesame", "the token ***"),
            ("cut at hunter2hu...", "cut at ***..."),
            ("runAsNonRoot must be true", "runAsNonRoot must be true"),
        ] {
            let refusal = format!("{DENIED}{words}");
            assert_eq!(refusal_of(&workload, &refusal), format!("{DENIED}{masked}"));
        }
    }

    #[test]
    fn without_the_object_only_the_cause_is_kept() {
        let masked = refusal_of_unread_object(&format!("{DENIED}PASSWORD=hunter2"));
        assert_eq!(masked, format!("{DENIED}*** (the Event has the rest)"));
        let quota = "exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2";
        assert_eq!(refusal_of_unread_object(quota), quota);
    }
}
