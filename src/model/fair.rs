//! Fair sharing of a node's scarce resources between tenants. Every such resource is handed out through `Shares`.

use std::{collections::VecDeque, net::IpAddr, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::WorkspaceId;

/// The holder whose share a permit counts against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Party {
    Workspace(WorkspaceId),
    /// An account that belongs to no one workspace.
    Account(i64),
    /// Someone who is signing in, identified by IP address.
    Address(IpAddr),
    /// Everyone who is not signed in, counted as one party.
    Strangers,
    #[default]
    Operator,
}

/// The limits of one shared resource.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub total: usize,
    /// The most that one party may hold. A larger request is capped at this, so that it can still run by itself.
    pub share: usize,
    /// This part of the total is kept for parties that hold nothing else, or no more than `modest`.
    pub reserve: usize,
    /// A party may draw on the reserve while it holds no more than this in all.
    pub modest: usize,
    /// How much one party may be waiting for before it is refused at once.
    pub queue: usize,
}

impl Sizes {
    /// Returns limits for slots that are taken one at a time, with an unbounded queue.
    pub const fn places(total: usize, share: usize, reserve: usize) -> Self {
        Self {
            total,
            share,
            reserve,
            modest: 1,
            queue: usize::MAX,
        }
    }
}

/// The party has used up its share, or the node is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too much of your work is under way on this server at once; try again when some of it has ended")]
pub struct Busy;

/// A semaphore that is fair between parties, each of which waits in its own queue. Freed capacity goes to the party
/// that holds least, and round-robin among equals.
#[derive(Clone)]
pub struct Shares {
    sizes: Sizes,
    state: Arc<Mutex<State>>,
}

/// An amount that a party holds. Dropping the permit releases it.
pub struct Permit {
    shares: Shares,
    party: Party,
    amount: usize,
}

#[derive(Default)]
struct State {
    used: usize,
    held: HashMap<Party, usize>,
    /// Each party's waiters. A party that has just been served moves to the end.
    queues: Vec<(Party, VecDeque<Waiter>)>,
}

struct Waiter {
    shares: Shares,
    amount: usize,
    sender: oneshot::Sender<Permit>,
}

impl State {
    fn held_by(&self, party: Party) -> usize {
        self.held.get(&party).copied().unwrap_or(0)
    }

    /// Whether a permit that now holds `current` may hold `amount` instead.
    fn fits(&self, sizes: &Sizes, party: Party, current: usize, amount: usize) -> bool {
        let held_elsewhere = self.held_by(party) - current;
        let reserved = if held_elsewhere == 0 || held_elsewhere + amount <= sizes.modest {
            0
        } else {
            sizes.reserve
        };
        held_elsewhere + amount <= sizes.share && self.used - current + amount + reserved <= sizes.total
    }

    fn change(&mut self, party: Party, from: usize, to: usize) {
        self.used = self.used - from + to;
        match self.held_by(party) - from + to {
            0 => self.held.remove(&party),
            held => self.held.insert(party, held),
        };
    }

    /// Removes the next waiter that fits from its queue, and counts its amount as used.
    fn serve(&mut self) -> Option<(Party, Waiter)> {
        for (_, queue) in &mut self.queues {
            while queue.pop_front_if(|waiter| waiter.sender.is_closed()).is_some() {}
        }
        self.queues.retain(|(_, queue)| !queue.is_empty());
        let fitting = self.queues.iter().enumerate().filter(|(_, (party, queue))| {
            queue
                .front()
                .is_some_and(|waiter| self.fits(&waiter.shares.sizes, *party, 0, waiter.amount))
        });
        let (index, _) = fitting.min_by_key(|(_, (party, _))| self.held_by(*party))?;
        let (party, mut queue) = self.queues.remove(index);
        let waiter = queue.pop_front()?;
        if !queue.is_empty() {
            self.queues.push((party, queue));
        }
        self.change(party, 0, waiter.amount);
        Some((party, waiter))
    }
}

impl Shares {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            sizes: Sizes {
                share: sizes.share.min(sizes.total),
                ..sizes
            },
            state: Arc::default(),
        }
    }

    /// Returns a handle on the same total that allows a party a different share.
    pub fn with_share(&self, share: usize) -> Self {
        Self {
            sizes: Sizes {
                share: share.min(self.sizes.total),
                ..self.sizes
            },
            state: self.state.clone(),
        }
    }

    pub fn share(&self) -> usize {
        self.sizes.share
    }

    pub fn used(&self) -> usize {
        self.state.lock().used
    }

    pub fn try_take(&self, party: Party, amount: usize) -> Result<Permit, Busy> {
        let mut permit = Permit {
            shares: self.clone(),
            party,
            amount: 0,
        };
        permit.resize(amount).map(|()| permit)
    }

    /// Waits for a permit with no time limit. Fails at once if the party's queue is full.
    pub async fn take(&self, party: Party, amount: usize) -> Result<Permit, Busy> {
        let amount = amount.min(self.sizes.share);
        let receiver = {
            let mut state = self.state.lock();
            let index = state.queues.iter().position(|(waiting, _)| *waiting == party);
            if index.is_none() && state.fits(&self.sizes, party, 0, amount) {
                state.change(party, 0, amount);
                return Ok(Permit {
                    shares: self.clone(),
                    party,
                    amount,
                });
            }
            let index = index.unwrap_or_else(|| {
                state.queues.push((party, VecDeque::new()));
                state.queues.len() - 1
            });
            let queue = &mut state.queues[index].1;
            queue.retain(|waiter| !waiter.sender.is_closed());
            if queue.iter().map(|waiter| waiter.amount).sum::<usize>() >= self.sizes.queue {
                return Err(Busy);
            }
            let (sender, receiver) = oneshot::channel();
            queue.push_back(Waiter {
                shares: self.clone(),
                amount,
                sender,
            });
            receiver
        };
        // The waiters ahead of this one may all have been cancelled, so it may be next already.
        self.serve_waiters();
        receiver.await.map_err(|_| Busy)
    }

    pub async fn take_within(&self, party: Party, amount: usize, time: Duration) -> Result<Permit, Busy> {
        tokio::time::timeout(time, self.take(party, amount))
            .await
            .unwrap_or(Err(Busy))
    }

    fn serve_waiters(&self) {
        loop {
            let Some((party, Waiter { shares, amount, sender })) = self.state.lock().serve() else {
                return;
            };
            // The lock must be free here: if the receiver is gone, the permit is dropped, which takes the lock.
            let _ = sender.send(Permit { shares, party, amount });
        }
    }
}

impl Permit {
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Changes the amount held. It fails rather than waits, since waiting while holding a permit can deadlock.
    pub fn resize(&mut self, amount: usize) -> Result<(), Busy> {
        let (sizes, mut state) = (&self.shares.sizes, self.shares.state.lock());
        let (before, amount) = (self.amount, amount.min(sizes.share));
        if amount > before && !state.fits(sizes, self.party, before, amount) {
            return Err(Busy);
        }
        state.change(self.party, before, amount);
        self.amount = amount;
        let may_serve = amount < before && !state.queues.is_empty();
        drop(state);
        if may_serve {
            self.shares.serve_waiters();
        }
        Ok(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}

impl std::fmt::Debug for Permit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} for {:?}", self.amount, self.party)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const A: Party = Party::Account(1);
    const B: Party = Party::Account(2);
    const C: Party = Party::Account(3);

    #[test]
    fn a_share_and_the_reserve_hold() {
        let shares = Shares::new(Sizes {
            total: 10,
            share: 6,
            reserve: 3,
            modest: 2,
            queue: 0,
        });
        let mut huge = shares.try_take(A, 100).unwrap();
        assert_eq!((huge.amount(), shares.try_take(A, 1).is_ok()), (6, false));
        let modest = [shares.try_take(B, 1), shares.try_take(B, 1), shares.try_take(B, 1)];
        assert_eq!(modest.each_ref().map(Result::is_ok), [true, true, false]);
        assert_eq!([3, 2].map(|amount| shares.try_take(C, amount).is_ok()), [false, true]);
        huge.resize(1).unwrap();
        drop(modest);
        assert_eq!(shares.used(), 1);
    }

    #[test]
    fn parties_take_turns() {
        let shares = Shares::new(Sizes::places(1, 1, 0));
        let mut held = shares.try_take(A, 1).unwrap();
        let mut waiting = Vec::from([A, A, A, B, B, C].map(|party| Box::pin(shares.take(party, 1))));
        assert!(waiting.iter_mut().all(|take| take.now_or_never().is_none()));
        let mut order = Vec::new();
        while !waiting.is_empty() {
            drop(held);
            let mut served = waiting
                .iter_mut()
                .enumerate()
                .filter_map(|(index, take)| Some((index, take.now_or_never()?)));
            let (index, permit) = served.next().unwrap();
            held = permit.unwrap();
            order.push(held.party);
            drop(waiting.remove(index));
        }
        assert_eq!(order, [A, B, C, A, B, A]);
    }

    #[test]
    fn a_full_queue_refuses_and_a_waiter_that_left_holds_nothing() {
        let shares = Shares::new(Sizes {
            queue: 1,
            ..Sizes::places(1, 1, 0)
        });
        let held = shares.try_take(A, 1).unwrap();
        let mut first = Box::pin(shares.take(A, 1));
        assert!((&mut first).now_or_never().is_none());
        assert!(matches!(shares.take(A, 1).now_or_never(), Some(Err(Busy))));
        drop(held);
        assert_eq!(shares.used(), 1);
        drop(first);
        assert_eq!(shares.used(), 0);
    }
}
