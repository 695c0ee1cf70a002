//! Commands for a user to paste into a shell.

use unicode_width::UnicodeWidthStr;

use crate::fleet::Session;
use crate::sanitize::is_unsafe_character;

/// Formats the command that resumes `session` in its directory, if its source has one and it is no subagent.
///
/// A command wider than `max_width` continues on a second line after `&&`.
pub fn format_resume_command(session: &Session, max_width: usize) -> Option<String> {
    let words = session.source.get_info().resume_command;
    // An id that starts with `-` must not be parsed as an option.
    let separator = match words.last()? {
        _ if session.is_subagent => return None,
        _ if !session.id.starts_with('-') => " ",
        word if word.starts_with("--") => "=",
        _ => " -- ",
    };
    let command = format!("{}{separator}{}", words.join(" "), quote_word(&session.id)?);
    let Some(cwd) = session.cwd.as_deref().filter(|cwd| !cwd.is_empty()) else {
        return Some(command);
    };
    let change_directory = format!("cd {}{} &&", if cwd.starts_with('/') { "" } else { "./" }, quote_word(cwd)?);
    let separator = if change_directory.width() + command.width() < max_width { ' ' } else { '\n' };
    Some(format!("{change_directory}{separator}{command}"))
}

/// Quotes `word` as one argument, with no control characters. Returns `None` if it has a NUL, which no argument can.
fn quote_word(word: &str) -> Option<String> {
    let quoted = shlex::try_quote(word).ok()?;
    if !word.contains(is_unsafe_character) {
        return Some(quoted.into_owned());
    }
    // The escapes leave no quote in the text, so it is also inert in a shell that lacks `$'…'`.
    let escape_byte = |byte: u8| match byte {
        b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    Some(format!("$'{}'", word.bytes().map(escape_byte).collect::<String>()))
}
