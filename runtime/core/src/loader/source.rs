//! Reads source files and turns TypeScript into JavaScript without losing positions.

use std::path::Path;

use deno_ast::diagnostics::Diagnostic;
use deno_ast::{
    DecoratorsTranspileOption, EmitOptions, MediaType, ModuleKind, ParseDiagnostic, ParseParams, ParsedSource,
    SourceMapOption, SourcePos, StartSourcePos, TranspileModuleOptions, TranspileOptions, TypeStripOptions,
};
use deno_core::url::Url;
use serde::{Deserialize, Serialize};

use super::nesting;

/// A place in a file. Both numbers count from 1, and columns count UTF-16 units, as V8's do.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// The position of the byte at `offset`.
    pub fn of(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        Self { line: before.matches('\n').count() as u32 + 1, column: line.encode_utf16().count() as u32 + 1 }
    }

    /// The position that the parser means by `at`.
    pub fn of_parsed(text: &str, at: SourcePos) -> Self {
        Self::of(text, at.as_byte_index(StartSourcePos::START_SOURCE_POS))
    }
}

/// Why a source cannot be parsed.
pub struct SyntaxError {
    pub message: String,
    pub position: Option<Position>,
}

/// JavaScript that is ready to run.
#[derive(Serialize, Deserialize)]
pub(super) struct Compiled {
    pub(super) code: String,
    /// Absent when the positions are those of the file.
    pub(super) source_map: Option<String>,
}

/// Reads a source file, without its byte order mark.
pub fn read(path: &Path) -> std::io::Result<String> {
    let text = String::from_utf8(std::fs::read(path)?);
    let text = text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(text.strip_prefix('\u{FEFF}').map(str::to_owned).unwrap_or(text))
}

/// Parses a script or a module.
pub fn parse(url: &Url, text: &str, media_type: MediaType) -> Result<ParsedSource, SyntaxError> {
    check_nesting(text, media_type)?;
    deno_ast::parse_program(ParseParams {
        specifier: url.clone(),
        text: text.into(),
        media_type,
        capture_tokens: false,
        scope_analysis: false,
        maybe_syntax: None,
    })
    .map_err(|diagnostic| syntax_error(text, &diagnostic))
}

/// The language of a file, by its extension.
pub fn media_type(path: &Path) -> MediaType {
    match &*extension(path) {
        "ts" => MediaType::TypeScript,
        "mts" => MediaType::Mts,
        "cts" => MediaType::Cts,
        _ => MediaType::JavaScript,
    }
}

pub(super) fn is_typescript(path: &Path) -> bool {
    media_type(path) != MediaType::JavaScript
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Blanks out types, which is quick and keeps every position. Only a file with syntax that has a meaning at run
/// time (enums, namespaces, parameter properties, decorators) is rewritten, and then gets a source map.
pub(super) fn compile(url: &Url, text: &str, media_type: MediaType) -> Result<Compiled, SyntaxError> {
    check_nesting(text, media_type)?;
    if let Ok(code) = deno_ast::type_strip(url, text.into(), TypeStripOptions { module: None }) {
        return Ok(Compiled { code, source_map: None });
    }
    let parsed = parse(url, text, media_type)?;
    let first_problem = parsed.diagnostics().first().map(|diagnostic| syntax_error(text, diagnostic));
    let is_commonjs = media_type == MediaType::Cts || parsed.compute_is_script();
    let options = TranspileOptions {
        decorators: DecoratorsTranspileOption::Ecma,
        // As with blanking, an import stays unless it says `type`.
        verbatim_module_syntax: true,
        ..Default::default()
    };
    let module = TranspileModuleOptions { module_kind: Some(ModuleKind::from_is_cjs(is_commonjs)) };
    let emit = EmitOptions { source_map: SourceMapOption::Separate, inline_sources: false, ..Default::default() };
    let emitted = parsed
        .transpile(&options, &module, &emit)
        .map_err(|error| first_problem.unwrap_or(SyntaxError { message: error.to_string(), position: None }))?
        .into_source();
    Ok(Compiled { code: emitted.text, source_map: emitted.source_map })
}

fn check_nesting(text: &str, media_type: MediaType) -> Result<(), SyntaxError> {
    let Some(offset) = nesting::excess(text, media_type) else { return Ok(()) };
    let message = format!("brackets are nested more than {} levels deep", nesting::DEEPEST);
    Err(SyntaxError { message, position: Some(Position::of(text, offset)) })
}

fn syntax_error(text: &str, diagnostic: &ParseDiagnostic) -> SyntaxError {
    let position = Some(Position::of_parsed(text, diagnostic.range().start));
    SyntaxError { message: diagnostic.message().into_owned(), position }
}
