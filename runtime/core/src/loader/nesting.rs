//! Finds brackets that are nested too deeply for the parser, whose stack overflow would end the process.

use deno_ast::MediaType;

pub(super) const DEEPEST: usize = 500;

/// The offset of the first bracket past the limit.
pub(super) fn excess(text: &str, media_type: MediaType) -> Option<usize> {
    // Without the parser, brackets in regular expressions count too, and a package's bundle can have hundreds.
    if media_type == MediaType::JavaScript {
        return None;
    }
    // Bytes clear nearly every file at once. Only tokens can tell the brackets in strings and comments apart.
    first_past_limit(text.as_bytes().chunks(1).enumerate())?;
    let tokens = deno_ast::lex(text, media_type).into_iter();
    first_past_limit(tokens.map(|token| (token.range.start, &text.as_bytes()[token.range])))
}

fn first_past_limit<'a>(mut pieces: impl Iterator<Item = (usize, &'a [u8])>) -> Option<usize> {
    let mut depth = 0_usize;
    pieces.find_map(|(offset, piece)| {
        match piece {
            b"(" | b"[" | b"{" | b"${" => depth += 1,
            b")" | b"]" | b"}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth > DEEPEST).then_some(offset)
    })
}
