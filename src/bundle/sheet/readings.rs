//! A number can be read in two ways and a date in three, and all of a column must be read in the same one.

use crate::model::problem::quote;

/// A value and its row, for a message.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub usize, pub String);

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in row {}", quote(&self.1), self.0)
    }
}

/// Which of the ways are still possible.
pub type Ways<const N: usize> = [bool; N];

pub fn only<const N: usize>(way: usize) -> Ways<N> {
    std::array::from_fn(|index| index == way)
}

/// The ways that all of these allow. If there is none they contradict each other, and settle nothing.
pub fn agreed<const N: usize>(each: impl Iterator<Item = Ways<N>>) -> Ways<N> {
    let common = each.fold([true; N], |common, ways| std::array::from_fn(|way| common[way] && ways[way]));
    if common.contains(&true) { common } else { [true; N] }
}

/// The way that was chosen, or else the last edition's if the sheet allows it, or else all that it allows.
pub fn habit<const N: usize>(chosen: Option<usize>, allowed: Ways<N>, earlier: Option<usize>) -> Ways<N> {
    chosen.or(earlier.filter(|way| allowed.get(*way) == Some(&true))).map_or(allowed, only)
}

pub struct Readings<const N: usize> {
    first_misfits: [Option<Place>; N],
    /// For each pair of ways, the first value that they read differently.
    first_differences: [[Option<Place>; N]; N],
    pub fitted: usize,
}

impl<const N: usize> Default for Readings<N> {
    fn default() -> Self {
        Self { first_misfits: [const { None }; N], first_differences: [const { [const { None }; N] }; N], fitted: 0 }
    }
}

impl<const N: usize> Readings<N> {
    pub fn fitting(&self) -> Ways<N> {
        self.first_misfits.each_ref().map(Option::is_none)
    }

    pub fn fits(&self) -> bool {
        self.fitting().contains(&true)
    }

    pub fn note<T: PartialEq>(&mut self, readings: &[Option<T>; N], place: impl Fn() -> Place) {
        for (way, reading) in readings.iter().enumerate() {
            if reading.is_none() {
                self.first_misfits[way].get_or_insert_with(&place);
            }
            for other in (way + 1..N).filter(|other| readings[*other] != *reading) {
                self.first_differences[way][other].get_or_insert_with(&place);
            }
        }
        self.fitted += usize::from(readings.iter().any(Option::is_some));
    }

    /// The ways that fit the values, narrowed to the sheet's habit where that is among them.
    pub fn allowed(&self, habit: Ways<N>) -> Ways<N> {
        let both = std::array::from_fn(|way| self.first_misfits[way].is_none() && habit[way]);
        if both.contains(&true) { both } else { self.fitting() }
    }

    /// The first way that is allowed, and a value that another allowed way would read differently.
    pub fn choose(&self, habit: Ways<N>) -> (usize, Option<&Place>) {
        let allowed = self.allowed(habit);
        let first = allowed.iter().position(|is_allowed| *is_allowed).unwrap_or(0);
        let differences = self.first_differences[first].iter().zip(allowed).filter(|(_, is_allowed)| *is_allowed);
        (first, differences.filter_map(|(place, _)| place.as_ref()).min())
    }

    /// The value that ruled out the last way.
    pub fn misfit(&self) -> Option<&Place> {
        self.first_misfits.iter().flatten().max().filter(|_| !self.fits())
    }
}
