//! Tracks which formats fit a column. A number can be read in two ways (by its decimal mark) and a date in three (by
//! the order of its parts), and a whole column must be read in the same way.

use crate::model::validation::quote;

/// A row number and the value in that row, to quote in a message.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occurrence(pub usize, pub String);

impl std::fmt::Display for Occurrence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in row {}", quote(&self.1), self.0)
    }
}

/// One flag for each way of reading a value, which is set while that way is still possible.
pub type Ways<const N: usize> = [bool; N];

pub fn only<const N: usize>(way: usize) -> Ways<N> {
    std::array::from_fn(|index| index == way)
}

/// Returns the ways that every column allows. If the columns contradict each other, all ways stay possible.
pub fn agreed<const N: usize>(each: impl Iterator<Item = Ways<N>>) -> Ways<N> {
    let common = each.fold([true; N], |common, ways| {
        std::array::from_fn(|way| common[way] && ways[way])
    });
    if common.contains(&true) { common } else { [true; N] }
}

/// Returns the way that the user chose, or else the previous upload's if it is in `allowed`, or else `allowed`.
pub fn habit<const N: usize>(chosen: Option<usize>, allowed: Ways<N>, earlier: Option<usize>) -> Ways<N> {
    chosen
        .or(earlier.filter(|way| allowed.get(*way) == Some(&true)))
        .map_or(allowed, only)
}

/// Records how a column's values fare under each of `N` ways of reading them.
pub struct Readings<const N: usize> {
    /// For each way, the first value that it cannot parse.
    first_misfits: [Option<Occurrence>; N],
    /// For each pair of ways, the first value that they read differently.
    first_differences: [[Option<Occurrence>; N]; N],
    /// How many values parsed in at least one way.
    pub fitted: usize,
}

impl<const N: usize> Default for Readings<N> {
    fn default() -> Self {
        Self {
            first_misfits: [const { None }; N],
            first_differences: [const { [const { None }; N] }; N],
            fitted: 0,
        }
    }
}

impl<const N: usize> Readings<N> {
    pub fn fitting(&self) -> Ways<N> {
        self.first_misfits.each_ref().map(Option::is_none)
    }

    pub fn fits(&self) -> bool {
        self.fitting().contains(&true)
    }

    pub fn note<T: PartialEq>(&mut self, readings: &[Option<T>; N], place: impl Fn() -> Occurrence) {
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

    /// Returns the ways that fit the values, narrowed to those in `habit` if that leaves any.
    pub fn allowed(&self, habit: Ways<N>) -> Ways<N> {
        let both = std::array::from_fn(|way| self.first_misfits[way].is_none() && habit[way]);
        if both.contains(&true) { both } else { self.fitting() }
    }

    /// Returns the first allowed way, and a value that another allowed way would read differently, if there is one.
    pub fn choose(&self, habit: Ways<N>) -> (usize, Option<&Occurrence>) {
        let allowed = self.allowed(habit);
        let first = allowed.iter().position(|is_allowed| *is_allowed).unwrap_or(0);
        let differences = self.first_differences[first]
            .iter()
            .zip(allowed)
            .filter(|(_, is_allowed)| *is_allowed);
        (first, differences.filter_map(|(place, _)| place.as_ref()).min())
    }

    /// Returns the value that ruled out the last remaining way, or `None` while some way fits.
    pub fn misfit(&self) -> Option<&Occurrence> {
        if self.fits() {
            None
        } else {
            self.first_misfits.iter().flatten().max()
        }
    }
}
