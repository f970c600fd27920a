//! Takes out what kubectl and the shell print around the objects: warnings, prompts and logs.
//! Each such line becomes an empty one, so that errors name the right lines.

use std::io::{self, BufRead, Read};

use memchr::memmem;

/// A longer line, as of JSON without line breaks, is passed on in pieces.
const PIECE_BYTES: u64 = 64 << 10;
const BOM: &[u8] = b"\xef\xbb\xbf";

/// `kubectl cluster-info dump` prints each container's log between these.
const LOG_START: &[u8] = b"==== START logs for ";
const LOG_END: &[u8] = b"==== END logs for ";
const MESSAGES: [&str; 7] = [
    // Around a dump that was pasted into a ticket.
    "```",
    "Warning: ",
    "WARNING: ",
    "error: ",
    "Error from server",
    "No resources found",
    "Cluster info dumped to ",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
}

pub struct WithoutNoise<R> {
    input: R,
    piece: Vec<u8>,
    /// How much of `piece` has been passed on.
    passed: usize,
    is_within_line: bool,
    is_line_dropped: bool,
    is_in_log: bool,
}

/// Where the first document begins.
pub struct Start {
    pub syntax: Syntax,
    pub line: usize,
}

impl<R: BufRead> WithoutNoise<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            piece: Vec::new(),
            passed: 0,
            is_within_line: false,
            is_line_dropped: false,
            is_in_log: false,
        }
    }

    /// Passes over whatever comes before the first document. `None` if the text is blank.
    pub fn find_start(&mut self) -> Result<Option<Start>, String> {
        let mut line = 1;
        let mut first_stray_line = None;
        while self.next_piece().map_err(|error| error.to_string())? {
            if self.piece.contains(&0) {
                return Err("it is not text, or is UTF-16 without a byte order mark".into());
            }
            let text = self.piece.trim_ascii();
            if let Some(syntax) = syntax_begun_by(text) {
                return Ok(Some(Start { syntax, line }));
            }
            if !text.is_empty() && !text.starts_with(b"#") {
                first_stray_line.get_or_insert(line);
            }
            line += usize::from(self.piece.ends_with(b"\n"));
        }
        match first_stray_line {
            Some(line) => Err(format!("line {line}: this is not kubectl's JSON or YAML")),
            None => Ok(None),
        }
    }

    /// False at the end of the input.
    fn next_piece(&mut self) -> io::Result<bool> {
        self.piece.clear();
        self.passed = 0;
        if (&mut self.input).take(PIECE_BYTES).read_until(b'\n', &mut self.piece)? == 0 {
            return Ok(false);
        }
        if !self.is_within_line {
            // Appending one file to another leaves this.
            if self.piece.starts_with(BOM) {
                self.piece.drain(..BOM.len());
            }
            self.is_in_log |= self.piece.starts_with(LOG_START);
            self.is_line_dropped = self.is_in_log || is_message(&self.piece);
        }
        // A log need not end with a line break.
        if self.is_in_log && memmem::find(&self.piece, LOG_END).is_some() {
            self.is_in_log = false;
        }
        self.is_within_line = !self.piece.ends_with(b"\n");
        if self.is_line_dropped {
            self.piece.retain(|&byte| byte == b'\n');
        }
        Ok(true)
    }
}

fn is_message(line: &[u8]) -> bool {
    // Such as `W0102 15:04:05.000000`, from client-go's logger.
    if let [b'I' | b'W' | b'E', date @ .., b' '] = line.get(..6).unwrap_or_default()
        && date.iter().all(u8::is_ascii_digit)
    {
        return true;
    }
    MESSAGES.iter().any(|start| line.starts_with(start.as_bytes()))
}

fn syntax_begun_by(line: &[u8]) -> Option<Syntax> {
    match line {
        // A prompt such as `[me@host ~]$` begins with a bracket too.
        [b'{', ..] | [b'['] | [b'[', b'{' | b']' | b'"' | b' ', ..] | b"null" => Some(Syntax::Json),
        [b'-', b'-', b'-'] | [b'-', b'-', b'-', b' ', ..] | [b'-', b' ', ..] => Some(Syntax::Yaml),
        _ => {
            let colon = line.iter().position(|&byte| byte == b':')?;
            let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"\"'_-".contains(byte);
            let ends_key = line.get(colon + 1).is_none_or(u8::is_ascii_whitespace);
            let is_key = line[..colon].iter().all(is_in_key) && !line[0].is_ascii_uppercase();
            (is_key && ends_key).then_some(Syntax::Yaml)
        }
    }
}

impl<R: BufRead> BufRead for WithoutNoise<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.passed == self.piece.len() && self.next_piece()? {}
        Ok(&self.piece[self.passed..])
    }

    fn consume(&mut self, amount: usize) {
        self.passed += amount;
    }
}

impl<R: BufRead> Read for WithoutNoise<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
