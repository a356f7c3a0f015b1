//! A log as a terminal would leave it: each progress bar in its last state, and no escape codes.

use std::collections::VecDeque;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// How far up the cursor can go. Lines above that are settled.
const HEIGHT: usize = 200;
/// It ends any escape sequence.
const CANCEL: u8 = 0x18;

#[derive(Default)]
pub struct Screen {
    parser: Parser<DefaultCharAccumulator>,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    settled: String,
    above: VecDeque<String>,
    current: String,
    /// The nearest last.
    below: Vec<String>,
    /// The cursor is at the start of a line with text, which whatever is printed next replaces.
    overwrites: bool,
}

impl Screen {
    /// The log may be cut anywhere.
    pub fn write(&mut self, text: &str) {
        for byte in text.bytes() {
            // An escape sequence that is never ended must not swallow the traceback after it.
            if byte == b'\n' {
                self.parser.advance(&mut self.lines, CANCEL);
            }
            self.parser.advance(&mut self.lines, byte);
        }
    }

    /// The lines that nothing can change any more.
    pub fn take_settled(&mut self) -> String {
        std::mem::take(&mut self.lines.settled)
    }

    /// All that has not been taken, with a line end.
    pub fn finish(self) -> String {
        let Lines {
            mut settled,
            above,
            current,
            below,
            ..
        } = self.lines;
        let written = above.len();
        let mut lines: Vec<String> = above.into();
        lines.push(current);
        lines.extend(below.into_iter().rev());
        // An inner bar is wiped with spaces when it ends.
        while lines.len() > written && lines.last().is_some_and(|line| line.trim().is_empty()) {
            lines.pop();
        }
        for line in lines {
            settled += &line;
            settled.push('\n');
        }
        settled
    }
}

impl Lines {
    fn down(&mut self) {
        let next = self.below.pop().unwrap_or_default();
        self.above
            .push_back(std::mem::replace(&mut self.current, next));
        self.overwrites = true;
        if self.above.len() > HEIGHT {
            self.settled.extend(self.above.pop_front());
            self.settled.push('\n');
        }
    }

    fn up(&mut self) {
        if let Some(line) = self.above.pop_back() {
            self.below.push(std::mem::replace(&mut self.current, line));
            self.overwrites = true;
        }
    }
}

impl Perform for Lines {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.overwrites) {
            self.current.clear();
        }
        self.current.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.down(),
            b'\r' => self.overwrites = true,
            b'\t' => self.print('\t'),
            // Backspace.
            8 if !self.overwrites => _ = self.current.pop(),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let number = params.iter().flatten().next().copied().unwrap_or(0);
        let lines = usize::from(number).clamp(1, HEIGHT);
        match action {
            b'A' | b'F' => (0..lines).for_each(|_| self.up()),
            b'B' | b'E' => (0..lines.min(self.below.len())).for_each(|_| self.down()),
            b'G' if number <= 1 => self.overwrites = true,
            // It wipes the line, or what follows the cursor.
            b'K' if self.overwrites || number > 0 => self.current.clear(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_leave_their_last_state_wherever_the_log_is_cut() {
        for (log, expected) in [
            ("a\r\n\nb", "a\n\nb\n"),
            ("", ""),
            ("junk\x1b_ more\nError\n", "junk\nError\n"),
            ("\r 10%\r 99%\r100%\ndone\n", "100%\ndone\n"),
            (
                "\x1b[31mré\x1b[0md\tx \x1b]8;;file\x1b\\link\n",
                "réd\tx link\n",
            ),
            (
                "\rout 0\n\rin 0\x1b[A\n\rin 9\x1b[A\n\r    \x1b[A\rout 1\n\rin 5\x1b[A",
                "out 1\nin 5\n",
            ),
            ("1/2\x08\x08\x08\r2/2\n", "2/2\n"),
            ("a 1\nb 1\r\x1b[2K\x1b[1A\x1b[2Ka 2\nb 2\n", "a 2\nb 2\n"),
        ] {
            let mut screen = Screen::default();
            for c in log.chars() {
                screen.write(&c.to_string());
            }
            assert_eq!(screen.finish(), expected, "{log:?}");
        }
    }

    #[test]
    fn a_plain_log_stays_as_it_is() {
        let log: String = (0..1000).map(|line| format!(" line {line} \n\n")).collect();
        let mut screen = Screen::default();
        screen.write(&log);
        assert_eq!(screen.take_settled() + &screen.finish(), log);
    }
}
