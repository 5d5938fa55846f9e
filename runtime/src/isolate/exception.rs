//! Finds the user's place in exceptions and in running code.

use ase_runtime_core::deno_core::error::JsStackFrame;
use ase_runtime_core::deno_core::{SourceMapApplication, serde_v8, v8};
use ase_runtime_core::loader::source::Position;
use serde::Deserialize;

use super::thread::Local;
use crate::{Exception, Location};

/// Deep enough to get past the built-in modules and a package or two.
const FRAMES_TO_SEARCH: usize = 40;

/// What `describe` in `driver.js` returns.
#[derive(Default, Deserialize)]
struct Description {
    name: Option<String>,
    message: String,
    stack: Option<String>,
}

pub(super) fn read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    description: v8::Local<'s, v8::Value>,
    error: v8::Local<'s, v8::Value>,
) -> Exception {
    let Description { name, message, stack } = serde_v8::from_v8(scope, description).unwrap_or_default();
    let frames = stack.iter().flat_map(|stack| stack.lines()).filter_map(|line| line.strip_prefix("    at "));
    let stack: Vec<String> = frames.filter(|frame| parse_frame(frame).is_some()).map(str::to_owned).collect();
    if let Some(failure) = Local::of(scope).loader.failure_behind(&message) {
        let location = Some(Location::new(failure.file, failure.position));
        return Exception { name: Some(failure.name), message, stack, location };
    }
    // deno_core appends the place to the message of a syntax error in an ES module.
    if let Some((bare, place)) = message.rsplit_once(" at ").filter(|_| stack.is_empty())
        && let Some(location) = Location::among(parse_place(place).into_iter())
    {
        return Exception { name, message: bare.into(), stack, location: Some(location) };
    }
    // The stack of a syntax error shows who loaded the file, and only V8's message where the mistake is.
    let mistake = if name.as_deref() == Some("SyntaxError") { message_position(scope, error) } else { None };
    let location = Location::among(mistake.into_iter().chain(stack.iter().filter_map(|frame| parse_frame(frame))));
    Exception { name, message, stack, location }
}

/// Where the script is now. Runs no JavaScript, so an interrupt may ask.
pub(super) fn current_location(scope: &mut v8::PinScope, local: &Local) -> Option<Location> {
    let trace = v8::StackTrace::current_stack_trace(scope, FRAMES_TO_SEARCH)?;
    let mut mapper = local.source_mapper.try_borrow_mut().ok()?;
    Location::among((0..trace.get_frame_count()).filter_map(|index| {
        let frame = trace.get_frame(scope, index)?;
        let url = frame.get_script_name(scope)?.to_rust_string_lossy(scope);
        let (line, column) = (frame.get_line_number().max(1) as u32, frame.get_column().max(1) as u32);
        let (url, line, column) = match mapper.apply_source_map(&url, line, column) {
            SourceMapApplication::Unchanged => (url, line, column),
            SourceMapApplication::LineAndColumn { line_number, column_number } => (url, line_number, column_number),
            SourceMapApplication::LineAndColumnAndFileName { file_name, line_number, column_number } => {
                (file_name, line_number, column_number)
            }
        };
        Some((url, Position { line, column }))
    }))
}

fn message_position<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    error: v8::Local<'s, v8::Value>,
) -> Option<(String, Position)> {
    let message = v8::Exception::create_message(scope, error);
    let frame = JsStackFrame::from_v8_message(scope, message)?;
    Some((frame.file_name?, Position { line: frame.line_number? as u32, column: frame.column_number? as u32 }))
}

/// Reads `name (place:line:column)` or `place:line:column`, if the place is a file.
fn parse_frame(frame: &str) -> Option<(String, Position)> {
    // A stack shows the URL of a file with its path decoded.
    let start = frame.find("file://").map(|at| at + "file://".len()).or_else(|| Some(frame.find("(/")? + 1));
    parse_place(frame[start.or(frame.starts_with('/').then_some(0))?..].trim_end_matches(')'))
}

/// Reads `place:line:column`.
fn parse_place(text: &str) -> Option<(String, Position)> {
    let mut parts = text.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?.to_owned(), Position { line, column }))
}
