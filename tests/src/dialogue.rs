//! Answering a program's questions on a terminal, in order.

use crate::{Program, Ran, Running, wait_for};

pub const ENTER: &str = "\r";

pub struct Dialogue {
    terminal: Running,
    /// How much of the output has been looked at.
    seen: usize,
}

impl Dialogue {
    /// Colour is off, so that words are not broken up by escapes.
    pub fn with(program: Program) -> Self {
        Self { terminal: program.env("NO_COLOR", "1").in_terminal(), seen: 0 }
    }

    /// Waits for `text` to be printed after whatever was last waited for.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.terminal.wait_for(text);
        let at = wait_for(text, || self.terminal.wait_for("").get(self.seen..)?.find(text));
        self.seen += at + text.len();
        self
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) -> &mut Self {
        self.see(question).terminal.type_keys(keys);
        self
    }

    /// Takes the first choice at each of these menus.
    #[track_caller]
    pub fn accept(&mut self, menus: &[&str]) -> &mut Self {
        menus.iter().fold(self, |dialogue, menu| dialogue.answer(&format!("? {menu} "), ENTER))
    }

    /// As a terminal sends a paste that ends in a line break, followed by Enter.
    #[track_caller]
    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.answer("paste it", &format!("\x1b[200~{text}\r\x1b[201~\r"))
    }

    #[track_caller]
    pub fn finish(self) -> Ran {
        self.terminal.finish()
    }
}
