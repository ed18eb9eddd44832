//! An item's lifecycle, as a state machine. Changing its folder, collections or position, or moving it to the trash,
//! leaves the state alone.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Absent,
    /// The item has only a draft, so apps do not see it.
    Draft(Stage),
    Published,
    /// Apps get the published version, and a newer draft exists.
    Revised(Stage),
}

/// Where a draft stands in review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Writing,
    Waiting,
    Returned,
}

/// How the definition that an event brings compares with the item's draft and published version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextChange {
    New,
    AsDraft,
    AsPublished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Save(TextChange),
    Submit(TextChange),
    Publish(TextChange),
    Approve(TextChange),
    SendBack,
    Discard,
    /// The item comes back from the trash, and cannot be served as it was.
    Unpublish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Unchanged,
    /// Only its folder changed.
    Filed,
    /// The draft was dropped, because it had come to say what is published.
    Reverted,
    Drafted,
    /// The draft now waits for review.
    Submitted,
    Published,
}

impl State {
    /// Returns the draft's stage, or `None` if there is no draft.
    pub fn stage(self) -> Option<Stage> {
        match self {
            Self::Draft(stage) | Self::Revised(stage) => Some(stage),
            Self::Absent | Self::Published => None,
        }
    }

    fn with_draft(self, stage: Stage) -> Self {
        match self {
            Self::Absent | Self::Draft(_) => Self::Draft(stage),
            Self::Published | Self::Revised(_) => Self::Revised(stage),
        }
    }

    /// Returns the next state and the effect to report, or `None` if the event is not allowed in this state.
    pub fn after(self, event: Event) -> Option<(Self, Effect)> {
        use Event::{Approve, Discard, Publish, Save, SendBack, Submit, Unpublish};
        use Stage::{Returned, Waiting, Writing};
        use TextChange::{AsDraft, AsPublished};

        let is_waiting = self.stage() == Some(Waiting);
        Some(match event {
            Approve(_) | SendBack if !is_waiting => return None,
            Save(AsPublished) | Submit(AsPublished) | Publish(AsPublished) | Approve(AsPublished) | Discard => {
                match self {
                    Self::Revised(_) => (Self::Published, Effect::Reverted),
                    Self::Published => (self, Effect::Unchanged),
                    Self::Absent | Self::Draft(_) => return None,
                }
            }
            Save(AsDraft) => (self, Effect::Unchanged),
            Submit(AsDraft) if is_waiting => (self, Effect::Unchanged),
            // A returned draft keeps its stage, so that the reviewer's comment stays visible during editing.
            Save(_) if self.stage() == Some(Returned) => (self, Effect::Drafted),
            Save(_) => (self.with_draft(Writing), Effect::Drafted),
            Submit(_) => (self.with_draft(Waiting), Effect::Submitted),
            Publish(_) | Approve(_) => (Self::Published, Effect::Published),
            SendBack => (self.with_draft(Returned), Effect::Drafted),
            Unpublish if self == Self::Absent => return None,
            Unpublish => (Self::Draft(self.stage().unwrap_or(Writing)), Effect::Drafted),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Event::*, Stage::*, TextChange::*, *};

    const STATES: [(&str, State); 8] = [
        ("none", State::Absent),
        ("D", State::Draft(Writing)),
        ("Dw", State::Draft(Waiting)),
        ("Dr", State::Draft(Returned)),
        ("P", State::Published),
        ("R", State::Revised(Writing)),
        ("Rw", State::Revised(Waiting)),
        ("Rr", State::Revised(Returned)),
    ];

    /// Each cell is the next state and the effect's first letter. A dash is not allowed, and a dot cannot arise.
    const TABLE: [(&str, Event); 15] = [
        // none D     Dw    Dr    P     R     Rw    Rr
        ("D/D   D/D   D/D   Dr/D  R/D   R/D   R/D   Rr/D  ", Save(New)),
        (".     D/U   Dw/U  Dr/U  .     R/U   Rw/U  Rr/U  ", Save(AsDraft)),
        (".     .     .     .     P/U   P/R   P/R   P/R   ", Save(AsPublished)),
        ("Dw/S  Dw/S  Dw/S  Dw/S  Rw/S  Rw/S  Rw/S  Rw/S  ", Submit(New)),
        (".     Dw/S  Dw/U  Dw/S  .     Rw/S  Rw/U  Rw/S  ", Submit(AsDraft)),
        (".     .     .     .     P/U   P/R   P/R   P/R   ", Submit(AsPublished)),
        ("P/P   P/P   P/P   P/P   P/P   P/P   P/P   P/P   ", Publish(New)),
        (".     P/P   P/P   P/P   .     P/P   P/P   P/P   ", Publish(AsDraft)),
        (".     .     .     .     P/U   P/R   P/R   P/R   ", Publish(AsPublished)),
        ("-     -     P/P   -     -     -     P/P   -     ", Approve(New)),
        (".     -     P/P   -     .     -     P/P   -     ", Approve(AsDraft)),
        (".     .     .     .     -     -     P/R   -     ", Approve(AsPublished)),
        ("-     -     Dr/D  -     -     -     Rr/D  -     ", SendBack),
        ("-     -     -     -     P/U   P/R   P/R   P/R   ", Discard),
        ("-     D/D   Dw/D  Dr/D  D/D   D/D   Dw/D  Dr/D  ", Unpublish),
    ];

    #[test]
    fn every_event_in_every_state() {
        for (row, event) in TABLE {
            assert_eq!(row.split_whitespace().count(), STATES.len());
            for ((_, state), expected) in STATES
                .into_iter()
                .zip(row.split_whitespace())
                .filter(|(_, cell)| *cell != ".")
            {
                let found = state.after(event).map_or("-".to_owned(), |(next, effect)| {
                    let name = STATES.iter().find(|(_, known)| *known == next).unwrap().0;
                    format!("{name}/{}", &format!("{effect:?}")[..1])
                });
                assert_eq!(found, expected, "{event:?} in {state:?}");
            }
        }
    }
}
