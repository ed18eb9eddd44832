//! Tests of a node as a whole: its store, its limits, and its behaviour under faults and floods.

mod backups;
mod costly;
mod faults;
mod feed;
mod floods;
mod leases;
mod limits;
mod operating;
mod outage;
mod proxies;
mod stored;
