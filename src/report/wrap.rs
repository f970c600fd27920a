//! Breaks prose into lines and paragraphs, and never a command.

use textwrap::{Options, WordSeparator, WordSplitter};

use crate::finding::fix::{Effect, Fix, Piece};

/// Below this, wrapping makes text harder to read than the terminal's own does.
const NARROWEST: usize = 20;
/// Stands for a quoted space while lines are broken. Printable text never has it.
const GLUE: char = '\u{2029}';

pub enum Paragraph {
    Words(String),
    Command(String, Effect),
}

/// Keeps together what is in backticks or double quotes: a command, or a string of JSON to paste.
fn glued(text: &str) -> String {
    let (mut open, mut is_escaped) = (None, false);
    let glue = |c: char| {
        match open {
            None if matches!(c, '`' | '"') => open = Some(c),
            Some(quote) if c == quote && !is_escaped => open = None,
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        if c == ' ' && open.is_some() { GLUE } else { c }
    };
    text.chars().map(glue).collect()
}

/// Printable `text` in lines of `width`.
pub fn wrapped(text: &str, width: usize, later_indent: &str) -> String {
    let options = Options::new(width.max(NARROWEST))
        .subsequent_indent(later_indent)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&glued(text), options).replace(GLUE, " ")
}

/// A fix with each command apart, and without the punctuation that followed it in the sentence.
pub fn paragraphs(fix: &Fix) -> Vec<Paragraph> {
    let is_prose = |piece: &Piece| matches!(piece, Piece::Words(_));
    let paragraph = |run: &[Piece]| {
        let mut words = String::new();
        for piece in run {
            match piece {
                Piece::Words(more) => words += more,
                Piece::Command(command) => {
                    return Some(Paragraph::Command(command.to_string(), command.effect));
                }
            }
        }
        let words = words.trim_start_matches(['.', ',', ';']).trim();
        (!words.is_empty()).then(|| Paragraph::Words(words.into()))
    };
    fix.pieces().chunk_by(|a, b| is_prose(a) && is_prose(b)).filter_map(paragraph).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_to_paste_is_broken() {
        let (json, command) = (r#"{"a":"b == \"c d\" && e"}"#, "`run this long command now`");
        let text = wrapped(&format!("Append this entry: {json} or else {command} twice"), 20, "");
        assert_eq!(
            text.lines().collect::<Vec<_>>(),
            ["Append this entry:", json, "or else", command, "twice"]
        );
    }
}
