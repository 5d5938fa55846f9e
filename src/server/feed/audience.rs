//! The subscribers of a project: which frames each gets, and the answers to their barriers.

use std::collections::{HashMap, HashSet};

use axum::extract::ws::Utf8Bytes;

use super::view::News;
use crate::net::{Admission, Outbox, Problem, Pump};
use crate::store::remote::wire::Frame;
use crate::task::TaskId;

/// How many touched tasks are remembered for a subscriber. Past that, it is told to list again.
const TOUCHED: usize = 1000;

#[derive(Default)]
pub(super) struct Audience {
    last_number: u64,
    subscribers: HashMap<u64, Subscriber>,
    /// The latest barrier of each subscriber that waits.
    barriers: HashMap<u64, u64>,
}

struct Subscriber {
    outbox: Outbox,
    filter: Option<HashSet<TaskId>>,
    /// What the answer to its next barrier must add to the frames. Absent if that is unknown, as before its first.
    touched: Option<HashSet<TaskId>>,
}

impl Audience {
    pub(super) fn join(
        &mut self,
        admission: &Admission,
        filter: Option<HashSet<TaskId>>,
    ) -> Result<(Pump, u64), Problem> {
        let (outbox, pump) = admission.admit(self.subscribers.len())?;
        self.last_number += 1;
        self.subscribers.insert(self.last_number, Subscriber { outbox, filter, touched: None });
        Ok((pump, self.last_number))
    }

    pub(super) fn leave(&mut self, subscriber: u64) {
        self.subscribers.remove(&subscriber);
    }

    pub(super) fn raise_barrier(&mut self, subscriber: u64, barrier: u64) {
        self.barriers.insert(subscriber, barrier);
    }

    pub(super) fn take_barriers(&mut self) -> HashMap<u64, u64> {
        std::mem::take(&mut self.barriers)
    }

    /// Sends the news, and after them the answers to the barriers that were raised before the news were gathered.
    pub(super) fn tell(&mut self, News { frames, touched }: News, barriers: HashMap<u64, u64>) {
        let texts: Vec<_> = frames.iter().map(text).collect();
        for (number, subscriber) in &mut self.subscribers {
            for (frame, whole) in frames.iter().zip(&texts) {
                let own = subscriber.filter.as_ref().map_or_else(|| whole.clone(), |ids| text(&narrow(frame, ids)));
                own.into_iter().for_each(|own| subscriber.outbox.send(own));
            }
            match (&mut subscriber.touched, &touched) {
                (Some(own), Some(new)) if own.len() + new.len() <= TOUCHED => own.extend(new.iter().cloned()),
                (own, _) => *own = None,
            }
            if let Some(barrier) = barriers.get(number) {
                let touched = subscriber.touched.replace(HashSet::new());
                let (incomplete, touched) = (touched.is_none(), touched.into_iter().flatten().collect());
                let answer = Frame { synced: Some(*barrier), touched, incomplete, ..Frame::default() };
                text(&answer).into_iter().for_each(|answer| subscriber.outbox.send(answer));
            }
        }
    }
}

fn narrow(frame: &Frame, ids: &HashSet<TaskId>) -> Frame {
    let mut frame = frame.clone();
    frame.added.retain(|id, _| ids.contains(id));
    frame.updated.retain(|id, _| ids.contains(id));
    frame.deleted.retain(|id| ids.contains(id));
    frame
}

/// A frame that says nothing has no text.
fn text(frame: &Frame) -> Option<Utf8Bytes> {
    serde_json::to_string(frame).ok().filter(|text| text != "{}").map(Into::into)
}
