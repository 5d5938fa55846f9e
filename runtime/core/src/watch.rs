//! The ops behind `fs.watch`. `js/watch.js` gives them the shape that deno_node expects.

use std::cell::RefCell;
use std::rc::Rc;

use deno_core::{AsyncRefCell, CancelFuture, CancelHandle, OpState, RcRef, Resource, ResourceId, op2};
use deno_error::JsErrorBox;
use notify::event::ModifyKind;
use notify::{Event, EventKind, RecursiveMode, Watcher};
use tokio::sync::mpsc;

/// A script that reads no events must not fill the memory with them. The rest are dropped, as the kernel's would be.
const MOST_WAITING_EVENTS: usize = 1 << 14;

/// Whether a name came or went, and the path.
type Change = (bool, String);

struct Watch {
    _watcher: notify::RecommendedWatcher,
    changes: AsyncRefCell<mpsc::Receiver<notify::Result<Change>>>,
    closed: CancelHandle,
}

impl Resource for Watch {
    fn close(self: Rc<Self>) {
        self.closed.cancel();
    }
}

#[op2(fast)]
#[smi]
pub(crate) fn op_host_watch(
    state: &mut OpState,
    #[string] path: &str,
    recursive: bool,
) -> Result<ResourceId, JsErrorBox> {
    let (sender, receiver) = mpsc::channel(MOST_WAITING_EVENTS);
    let forward = move |event: notify::Result<Event>| match event.map(change) {
        Ok(None) => {}
        Ok(Some(change)) => drop(sender.try_send(Ok(change))),
        Err(error) => drop(sender.try_send(Err(error))),
    };
    let config = notify::Config::default().with_follow_symlinks(false);
    let mut watcher = notify::RecommendedWatcher::new(forward, config).map_err(to_script)?;
    let mode = if recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
    watcher.watch(&std::fs::canonicalize(path).map_err(JsErrorBox::from_err)?, mode).map_err(to_script)?;
    let watch = Watch { _watcher: watcher, changes: AsyncRefCell::new(receiver), closed: CancelHandle::new() };
    Ok(state.resource_table.add(watch))
}

/// `None` once the watch is closed.
#[op2]
#[serde]
pub(crate) async fn op_host_watch_next(
    state: Rc<RefCell<OpState>>,
    #[smi] id: ResourceId,
) -> Result<Option<Change>, JsErrorBox> {
    let Ok(watch) = state.borrow().resource_table.get::<Watch>(id) else { return Ok(None) };
    let mut changes = RcRef::map(&watch, |watch| &watch.changes).borrow_mut().await;
    let next = changes.recv().or_cancel(RcRef::map(&watch, |watch| &watch.closed)).await;
    next.ok().flatten().transpose().map_err(to_script)
}

fn change(event: Event) -> Option<Change> {
    let is_rename = match (event.kind, event.paths.len()) {
        // A move is also reported once for each of its two paths.
        (EventKind::Access(_), _) | (_, 2..) => return None,
        (kind, _) => {
            matches!(kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)))
        }
    };
    Some((is_rename, event.paths.first()?.to_string_lossy().into_owned()))
}

fn to_script(error: notify::Error) -> JsErrorBox {
    match error.kind {
        notify::ErrorKind::Io(error) => JsErrorBox::from_err(error),
        _ => JsErrorBox::generic(error.to_string()),
    }
}
