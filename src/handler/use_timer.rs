//! Follows one use of an item from its start to its end, then counts it and puts it in the record of calls.

use std::{borrow::Cow, sync::atomic::Ordering, time::Instant};

use serde_json::Value;

use super::context::{RequestContext, RequestPurpose};
use crate::{
    catalog::Item,
    model::{
        json::parameters::Arguments,
        timestamp::Timestamp,
        validation::shortened,
        workspace::{
            call::{CallAction, CallOutcome, CallRecord},
            usage::{BuiltInTool, ItemUse, Usage, UseFault},
        },
    },
    store::{self, Action, WriteRecord},
};

const MAX_ARGUMENT_BYTES: usize = 4096;
const MAX_URI_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 128;

/// A guard for one use. The use is counted and recorded on drop, as an error unless it was marked as a success.
pub(super) struct UseTimer<'a> {
    context: &'a RequestContext<'a>,
    /// The id and the version's id that the use counts for. It is `None` once the use is known not to count.
    counted: Option<(i64, i64)>,
    /// This is `None` if the use is not recorded.
    record: Option<CallRecord<'a>>,
    keeps_arguments: bool,
    fault: Option<UseFault>,
    /// A write's record is in the store from before the write, and is amended there.
    written: Option<WriteRecord>,
    rows_before: u64,
    started: Instant,
}

fn cut(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        text.into()
    } else {
        shortened(text, max_bytes).into()
    }
}

impl RequestContext<'_> {
    pub(super) fn start_use<'a>(&'a self, item: &'a Item, action: CallAction) -> UseTimer<'a> {
        // An editor's page shows a preview for each pause in typing, which matters only where rows are read.
        let is_typing = self.purpose == RequestPurpose::Preview && item.definition.query.source.is_none();
        let record = self
            .new_record(action, item.name())
            .filter(|_| !is_typing)
            .map(|record| CallRecord {
                kind: Some(item.definition.kind()),
                library: self
                    .catalog
                    .library_of(item)
                    .map(|library| library.follow.name.as_str().into()),
                version: Some(item.number).filter(|number| *number > 0),
                ..record
            });
        let mut timer = self.timer((item.id, item.version), record);
        timer.keeps_arguments = item.definition.about.record_arguments;
        timer
    }

    pub(super) fn start_built_in(&self, tool: BuiltInTool) -> UseTimer<'_> {
        self.timer((tool as i64, 0), self.new_record(CallAction::Call, tool.name()))
    }

    /// Records a request that led to no item.
    pub(super) fn record_miss(&self, action: CallAction, name: &str, uri: Option<&str>) {
        if let Some(record) = self.new_record(action, name) {
            let uri = uri.map(|uri| cut(uri, MAX_URI_BYTES));
            self.add_to_record(&CallRecord {
                outcome: CallOutcome::NotFound,
                uri,
                ..record
            });
        }
    }

    pub(super) fn count_rows(&self, count: usize) {
        self.rows.fetch_add(count as u64, Ordering::Relaxed);
    }

    fn add_to_record(&self, record: &CallRecord<'_>) {
        if self.limits().call_days > 0 {
            self.handler.calls.add(self.caller.workspace, record);
        }
    }

    fn new_record<'a>(&'a self, action: CallAction, name: &'a str) -> Option<CallRecord<'a>> {
        let app = match self.purpose {
            RequestPurpose::Watch => return None,
            _ if self.permits.is_none() => Some("Lectern's own pages"),
            _ => self.app.as_deref(),
        };
        Some(CallRecord {
            at: Timestamp::now().0,
            caller: self.caller.label.as_str().into(),
            app: app.map(Cow::from),
            action,
            kind: None,
            item: cut(name, MAX_NAME_BYTES),
            library: None,
            version: None,
            outcome: CallOutcome::Unknown,
            micros: 0,
            rows: 0,
            uri: None,
            arguments: None,
        })
    }

    fn timer<'a>(&'a self, used: (i64, i64), record: Option<CallRecord<'a>>) -> UseTimer<'a> {
        UseTimer {
            context: self,
            counted: (self.purpose == RequestPurpose::Client).then_some(used),
            record,
            keeps_arguments: false,
            fault: Some(UseFault::Content),
            written: None,
            rows_before: self.rows.load(Ordering::Relaxed),
            started: Instant::now(),
        }
    }
}

impl<'a> UseTimer<'a> {
    pub fn at(mut self, uri: &'a str) -> Self {
        self.record
            .iter_mut()
            .for_each(|record| record.uri = Some(cut(uri, MAX_URI_BYTES)));
        self
    }

    /// Keeps the arguments if the item asks for that. Long ones are kept as the start of their JSON text.
    pub fn with(mut self, arguments: Option<&Arguments>) -> Self {
        if self.keeps_arguments
            && let Some((record, arguments)) = self.record.as_mut().zip(arguments)
        {
            let text = serde_json::to_string(arguments).unwrap_or_default();
            record.arguments = Some(match text.len() {
                ..=MAX_ARGUMENT_BYTES => Value::Object(arguments.clone()),
                _ => shortened(&text, MAX_ARGUMENT_BYTES).into(),
            });
        }
        self
    }

    /// Sets what is recorded if the use ends from here on without success.
    pub fn may_fail_by(&mut self, fault: UseFault) {
        self.fault = Some(fault);
    }

    pub fn succeeded<T>(mut self, result: T) -> T {
        self.fault = None;
        result
    }

    /// Leaves this use out, because the client will repeat the request and that one counts.
    pub fn postponed<T>(mut self, result: T) -> T {
        (self.counted, self.record) = (None, None);
        result
    }

    /// Puts a write on record before it is made, so that none goes unrecorded. A trial is only noted in the log.
    pub async fn begin_write(&mut self) -> store::Result<()> {
        let (store, caller) = (&self.context.handler.store, self.context.caller);
        let Some(record) = &mut self.record else { return Ok(()) };
        if self.context.purpose == RequestPurpose::Client {
            record.action = CallAction::Write;
            self.written = Some(store.begin_write_record(caller.workspace, record).await?);
        } else {
            let subject = format!("tool {}", record.item);
            store
                .tenant(caller.workspace)
                .audit_as(&caller.label, Action::Tried, &subject)
                .await?;
        }
        Ok(())
    }

    pub async fn end_write(&mut self, action: Action) {
        let Some(rows) = self.written else { return };
        let outcome = if action == Action::CallFailed {
            CallOutcome::Failed
        } else {
            CallOutcome::Ok
        };
        let Some(record) = self.finished_record(outcome) else {
            return;
        };
        let (store, workspace) = (&self.context.handler.store, self.context.caller.workspace);
        if let Err(error) = store.end_write_record(workspace, rows, action, &record).await {
            tracing::warn!(%error, "cannot record how a write ended");
        }
    }

    fn finished_record(&mut self, outcome: CallOutcome) -> Option<CallRecord<'a>> {
        Some(CallRecord {
            outcome,
            micros: self.started.elapsed().as_micros().try_into().unwrap_or(i64::MAX),
            rows: self.context.rows.load(Ordering::Relaxed) - self.rows_before,
            ..self.record.take()?
        })
    }
}

impl Drop for UseTimer<'_> {
    fn drop(&mut self) {
        let context = self.context;
        if let Some((item, version)) = self.counted {
            let key = ItemUse {
                workspace: context.caller.workspace,
                day: Timestamp::now().start_of_day(),
                item,
                version,
                caller: context.caller.identity,
                app: context.app.clone(),
                fault: self.fault,
            };
            let usage = Usage::once(self.started.elapsed(), self.fault.is_some());
            context.handler.uses.count(&context.catalog.workspace, key, usage);
        }
        if self.written.is_none()
            && let Some(record) = self.finished_record(CallOutcome::of(self.fault))
        {
            context.add_to_record(&record);
        }
    }
}
