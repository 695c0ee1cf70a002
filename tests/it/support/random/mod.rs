//! Random lines of each format, with everything that its fold has a rule for.

mod claude;
mod codex;
mod construct;
mod gemini;
mod pi;

use fastrand::Rng;

pub use self::claude::generate_claude_line;
pub use self::codex::generate_codex_line;
pub use self::construct::generate_construct_line;
pub use self::gemini::generate_gemini_line;
pub use self::pi::generate_pi_line;

pub type LineGenerator = fn(&mut Rng) -> String;

fn generate_text(rng: &mut Rng) -> String {
    let pieces = ["word ", " ", "\n", "é", "日本", "🙂", "…", "\"type\":\"cost\"", "\\", "{\"parentUuid\""];
    let length = [0, 1, 3, 8, 90][rng.usize(..5)];
    (0..length).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

/// Different each time, so that two files never share 4 KiB by chance.
fn generate_filler(rng: &mut Rng) -> String {
    let length = [4, 40, 400, 3000][rng.usize(..4)];
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn pick_one<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

pub fn generate_transcript(generate_line: LineGenerator, rng: &mut Rng, line_count: usize) -> Vec<u8> {
    (0..line_count).flat_map(|_| generate_line(rng).into_bytes()).collect()
}
