//! Translates patterns from RE2's syntax, which TensorFlow uses, to that of the `regex` crate.
//!
//! In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII, classes neither nest nor have set operators, a brace that
//! starts no count is a literal, and there are octal escapes and `\Q...\E`.

use ff_tensor::{Result, invalid, require};

/// RE2's own limit.
const MAX_REPETITION: u32 = 1000;

pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, output: String::new() };
    translator.pattern()?;
    Ok(translator.output)
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Copies the next `len` bytes as they are.
    fn copy(&mut self, len: usize) {
        let (copied, rest) = self.rest.split_at(len);
        self.output.push_str(copied);
        self.rest = rest;
    }

    fn literal(&mut self, character: char) {
        self.output.push_str(&format!("\\x{{{:x}}}", u32::from(character)));
    }

    fn pattern(&mut self) -> Result<()> {
        let mut depth = 0usize;
        let mut follows_repetition = false;
        while let Some(character) = self.next() {
            let count_len = if character == '{' { self.count_len()? } else { None };
            let is_repetition = matches!(character, '*' | '+' | '?') || count_len.is_some();
            require!(!(is_repetition && follows_repetition), "bad repetition operator")?;
            follows_repetition = is_repetition;
            match character {
                _ if is_repetition => {
                    self.output.push(character);
                    self.copy(count_len.unwrap_or(0));
                    self.copy(usize::from(self.rest.starts_with('?')));
                }
                '(' => {
                    depth += 1;
                    self.output.push('(');
                    self.copy(usize::from(self.rest.starts_with('?')));
                }
                ')' => {
                    depth = depth.checked_sub(1).ok_or_else(|| invalid!("unexpected )"))?;
                    self.output.push(')');
                }
                '[' => self.class()?,
                '\\' => self.escape()?,
                '{' | '}' | ']' => self.literal(character),
                _ => self.output.push(character),
            }
        }
        require!(depth == 0, "missing )")
    }

    /// After `{`: the length of the rest of a count such as `2,5}`, if that is what follows.
    fn count_len(&self) -> Result<Option<usize>> {
        let len = self.rest.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b',').count();
        let (least, most) = self.rest[..len].split_once(',').unwrap_or((&self.rest[..len], ""));
        if least.is_empty() || most.contains(',') || !self.rest[len..].starts_with('}') {
            return Ok(None);
        }
        let is_allowed =
            |count: &str| count.is_empty() || count.parse().is_ok_and(|count: u32| count <= MAX_REPETITION);
        require!(is_allowed(least) && is_allowed(most), "a repetition count is above {MAX_REPETITION}")?;
        Ok(Some(len + 1))
    }

    /// After a backslash outside a class.
    fn escape(&mut self) -> Result<()> {
        let fixed = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];
        if let Some((_, translation)) = fixed.into_iter().find(|(name, _)| self.skip(name)) {
            self.output.push_str(translation);
        } else if self.skip("Q") {
            while let Some(character) = if self.skip(r"\E") { None } else { self.next() } {
                self.literal(character);
            }
        } else if !self.named_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// After a backslash: translates a class such as `\d` or `\p{Greek}`, if that is what follows.
    fn named_class(&mut self) -> Result<bool> {
        let Some(letter) = self.rest.chars().next() else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9",
            's' => r"\t\n\f\r ",
            'w' => "0-9A-Za-z_",
            'p' => "",
            _ => return Ok(false),
        };
        self.next();
        self.output.push_str(if letter.is_ascii_uppercase() { "[^" } else { "[" });
        self.output.push_str(members);
        if members.is_empty() {
            self.property()?;
        }
        self.output.push(']');
        Ok(true)
    }

    /// After `\p`: a letter, or a name in braces that `^` may negate.
    fn property(&mut self) -> Result<()> {
        let is_negated = self.skip("{^");
        let len = match is_negated || self.skip("{") {
            true => self.rest.find('}').map(|end| (end + 1, "")),
            false => self.rest.chars().next().map(|letter| (letter.len_utf8(), "}")),
        };
        let (len, closing) = len.ok_or_else(|| invalid!("invalid character class range"))?;
        self.output.push_str(if is_negated { r"\P{" } else { r"\p{" });
        self.copy(len);
        self.output.push_str(closing);
        Ok(())
    }

    /// After a backslash: the one character that the escape stands for.
    fn escaped_character(&mut self) -> Result<char> {
        let octal_len = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        if octal_len > 1 || self.rest.starts_with('0') {
            return self.code_point(Some(octal_len), 8);
        }
        if self.skip("x{") {
            let character = self.code_point(self.rest.find('}'), 16)?;
            self.next();
            return Ok(character);
        }
        match self.next().ok_or_else(|| invalid!("trailing \\"))? {
            'x' => self.code_point(Some(2), 16),
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
            other => Err(invalid!("invalid escape sequence: \\{other}")),
        }
    }

    fn code_point(&mut self, len: Option<usize>, radix: u32) -> Result<char> {
        let (digits, rest) = len.and_then(|len| self.rest.split_at_checked(len)).unwrap_or_default();
        self.rest = rest;
        let character = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        character.ok_or_else(|| invalid!("invalid escape sequence with the digits '{digits}'"))
    }

    /// After `[`. A `]` that comes first is a member.
    fn class(&mut self) -> Result<()> {
        self.output.push('[');
        self.copy(usize::from(self.rest.starts_with('^')));
        loop {
            self.class_item()?;
            if self.skip("]") {
                self.output.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Result<()> {
        if let Some(name) = self.rest.strip_prefix("[:") {
            let len = name.bytes().take_while(|&byte| byte.is_ascii_lowercase() || byte == b'^').count();
            if name[len..].starts_with(":]") {
                self.copy(len + "[::]".len());
                return Ok(());
            }
        }
        let start = self.rest;
        if self.skip("\\") && self.named_class()? {
            return Ok(());
        }
        self.rest = start;
        self.class_character()?;
        if !self.rest.starts_with("-]") && self.skip("-") {
            self.output.push('-');
            self.class_character()?;
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<()> {
        let character = match self.next().ok_or_else(|| invalid!("missing ]"))? {
            '\\' => self.escaped_character()?,
            character => character,
        };
        self.literal(character);
        Ok(())
    }
}
