//! Infers a column's type from all its values, and converts the values to that type.

use std::collections::{BTreeSet, HashMap};

use super::{
    cells::{COMMA, CellReader, DAYS_TO_1904, POINT, as_dates, as_numbers, is_blank},
    date::Lookalike,
    grid::{Grid, RawCell},
    number::Number,
    readings::{Occurrence, Readings, Ways, agreed, habit, only},
};
use crate::model::{
    json::coerce,
    sql::{
        cell::Cell,
        upload::{Ambiguity, DateOrder, ReadChoices, SheetType, UploadReport},
    },
};

/// A text column gets a note on why it is text if most of its first values, up to this many, are numbers or dates.
const COUNTED_VALUES: usize = 100;
/// Excel's serial numbers for the days of 2000 to 2040. A date that has lost its format is saved as such a number.
const LIKELY_SERIAL_DAYS: std::ops::Range<f64> = 36_526.0..51_502.0;

/// How many different numbers of a column are compared for spellings such as 4.1 and 4.10.
const COMPARED_NUMBERS: usize = 1000;

/// The formats in which a sheet's ambiguous numbers and dates may be read. The user's choice decides, or else the
/// previous upload and the sheet's other columns do.
pub struct SheetConventions {
    numbers: Ways<2>,
    dates: Ways<3>,
    /// Where commas separate the cells, fractions usually have a point.
    is_comma_separated: bool,
    has_types: bool,
}

impl SheetConventions {
    pub fn of(surveys: &[ColumnSurvey], choices: &ReadChoices, grid: &dyn Grid) -> Self {
        let is_comma_separated = grid.is_comma_separated();
        let typed = || surveys.iter().filter(|survey| survey.guess() != SheetType::Text);
        let numbers =
            typed().filter(|survey| survey.numbers.fits() && !(is_comma_separated && survey.list().is_some()));
        let dates = typed().filter(|survey| survey.dates.fits());
        Self {
            numbers: habit(
                choices.decimal.map(|mark| mark as usize),
                agreed(numbers.map(|survey| survey.numbers.fitting())),
                choices.earlier.decimal.map(|mark| mark as usize),
            ),
            dates: habit(
                choices.dates.map(|order| order as usize),
                agreed(dates.map(|survey| survey.dates.fitting())),
                choices.earlier.dates.map(|order| order as usize),
            ),
            is_comma_separated,
            has_types: !grid.is_plain_text(),
        }
    }
}

/// Tells numbering, such as that of clauses and versions, from numbers.
#[derive(Default)]
struct Numbering {
    /// The number of decimal places with which each value was first written, keyed by the bits of the value.
    places: HashMap<u64, usize>,
    previous: String,
    /// The first value such as 4.10 that shares the column with a 4.1, or directly follows a 4.9.
    first_proof: Option<Occurrence>,
    first_padded: Option<Occurrence>,
    has_one_place: bool,
}

impl Numbering {
    fn note(&mut self, text: &str, row: usize) {
        let previous = std::mem::replace(&mut self.previous, text.replace(',', "."));
        let Some((whole, fraction)) = text.split_once(['.', ',']).filter(|(_, fraction)| fraction.len() <= 2) else {
            return;
        };
        let (Ok(value), Ok(count @ 1..)) = (self.previous.parse::<f64>(), fraction.parse::<u8>()) else {
            return;
        };
        self.has_one_place |= fraction.len() == 1;
        if fraction.len() == 2 && !fraction.ends_with('0') {
            return;
        }
        if fraction.len() == 2 {
            self.first_padded
                .get_or_insert_with(|| Occurrence(row, text.to_owned()));
        }
        let is_respelled = self
            .places
            .get(&value.to_bits())
            .is_some_and(|places| *places != fraction.len());
        if is_respelled || (count == 10 && previous == format!("{whole}.9")) {
            self.first_proof
                .get_or_insert_with(|| Occurrence(row, format!("{text:0<width$}", width = whole.len() + 3)));
        } else if self.places.len() < COMPARED_NUMBERS {
            self.places.insert(value.to_bits(), fraction.len());
        }
    }
}

/// Statistics about the values of one column, from which its type is inferred.
#[derive(Default)]
pub struct ColumnSurvey {
    counts_from_1904: bool,
    values: usize,
    first_blank: Option<Occurrence>,
    numbers: Readings<2>,
    dates: Readings<3>,
    /// This field and the next two have one entry for each decimal mark.
    first_fractions: [Option<Occurrence>; 2],
    has_floats: [bool; 2],
    sums: [f64; 2],
    has_codes: bool,
    has_huge_integers: bool,
    has_native_numbers: bool,
    /// How many values are digits in groups of three with plain spaces, as telephone numbers are.
    spaced: usize,
    numbering: Numbering,
    /// The first value such as `2,2`, which is a number only if its comma is a decimal mark.
    first_pair: Option<Occurrence>,
    /// Whether such a value also has a sign, a unit or a group mark, which shows that the comma is a decimal mark.
    has_grouped_fractions: bool,
    units: BTreeSet<String>,
    has_times: bool,
    has_zones: bool,
    first_lookalike: Option<(Occurrence, Lookalike)>,
    /// How many values are in `LIKELY_SERIAL_DAYS`.
    likely_days: usize,
}

impl ColumnSurvey {
    pub fn new(grid: &dyn Grid) -> Self {
        Self {
            counts_from_1904: grid.counts_from_1904(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values == 0 && self.first_blank.is_none()
    }

    pub fn note(&mut self, raw: &RawCell, row: usize) {
        let place = || Occurrence(row, raw.text());
        if *raw == RawCell::Empty {
            return;
        }
        if is_blank(raw) {
            self.first_blank.get_or_insert_with(place);
            return;
        }
        self.values += 1;
        if self.numbers.fits() || self.values <= COUNTED_VALUES {
            self.note_number(raw, row);
        }
        if self.dates.fits() || self.values <= COUNTED_VALUES {
            let readings = as_dates(raw);
            self.dates.note(&readings, place);
            if let Some(moment) = readings.iter().flatten().next() {
                self.has_times |= moment.has_time();
                self.has_zones |= moment.is_utc && moment.lookalike.is_none();
                self.first_lookalike = self
                    .first_lookalike
                    .take()
                    .or_else(|| Some((place(), moment.lookalike?)));
            }
        }
    }

    fn note_number(&mut self, raw: &RawCell, row: usize) {
        let (place, readings) = (|| Occurrence(row, raw.text()), as_numbers(raw));
        self.numbers.note(&readings, place);
        match raw {
            RawCell::Text(text) => {
                self.spaced += usize::from(text.len() == 11 && text.matches(' ').count() == 2);
                self.numbering.note(text, row);
                if readings[POINT].is_none() && readings[COMMA].is_some() {
                    self.first_pair.get_or_insert_with(place);
                    self.has_grouped_fractions |= text.contains(|c: char| !c.is_ascii_digit() && c != ',');
                }
            }
            RawCell::Amount { unit, shown, .. } if unit.is_empty() => self.numbering.note(shown, row),
            RawCell::Number(number) if number.fract() != 0.0 => self.numbering.note(&number.to_string(), row),
            RawCell::Amount { unit, .. } if !self.units.contains(&**unit) => self.units.extend([unit.to_string()]),
            _ => {}
        }
        self.has_native_numbers |= matches!(raw, RawCell::Number(_) | RawCell::Amount { .. });
        let day = readings[POINT]
            .as_ref()
            .filter(|number| number.unit.is_none())
            .map(Number::value);
        let shift = if self.counts_from_1904 { DAYS_TO_1904 } else { 0.0 };
        self.likely_days += usize::from(day.is_some_and(|day| LIKELY_SERIAL_DAYS.contains(&(day + shift))));
        for (way, number) in readings
            .iter()
            .enumerate()
            .filter_map(|(way, number)| Some((way, number.as_ref()?)))
        {
            self.has_codes |= number.is_code;
            self.sums[way] += number.value();
            self.units.extend(number.unit.map(String::from));
            match number.cell {
                Cell::Float(float) => {
                    self.has_floats[way] = true;
                    if coerce::exact_integer(float).is_none() {
                        self.first_fractions[way].get_or_insert_with(place);
                    }
                }
                _ => self.has_huge_integers |= coerce::exact_integer(number.value()).is_none(),
            }
        }
    }

    /// Returns whether the value is the column's sum, or half of it, as a total is when the column includes subtotals.
    pub fn adds_up_to(&self, raw: &RawCell) -> bool {
        // Allow for rounding: the values and the total may each have been rounded separately.
        let is_near = |sum: f64, total: f64| (sum - total).abs() <= (total.abs() / 1000.0).max(0.011);
        let mut totals = as_numbers(raw)
            .into_iter()
            .zip(self.sums)
            .filter_map(|(total, sum)| Some((total?.value(), sum)));
        self.values > 0
            && totals.any(|(total, sum)| is_near(sum, total) || (self.values > 3 && is_near(sum / 2.0, total)))
    }

    /// Returns a value such as `2,2`, if nothing in the column tells whether it is a fraction or a list.
    fn list(&self) -> Option<&Occurrence> {
        if self.has_grouped_fractions {
            None
        } else {
            self.first_pair.as_ref()
        }
    }

    /// Returns a reason to keep the column as text even though all its values parse as numbers or dates.
    fn reason_to_keep_text(&self) -> Option<String> {
        if self.numbers.fits() && self.units.len() > 1 {
            return Some(format!(
                "it has several units: {}",
                Vec::from_iter(self.units.iter().cloned()).join(", ")
            ));
        }
        if let Some(place) = &self.numbering.first_proof
            && self.numbers.fits()
        {
            return Some(format!(
                "{place} looks like numbering, and would lose its last zero. If it holds numbers, give it the type number"
            ));
        }
        let (place, lookalike) = self.first_lookalike.as_ref()?;
        if !self.dates.fits() || self.has_zones {
            return None;
        }
        Some(match lookalike {
            Lookalike::Range => {
                format!("{place} may end in a span of time or in a zone. If that is a zone, give it the type date")
            }
            Lookalike::LastCentury => {
                format!("{place} may be in this century or the last. If it is in this one, give it the type date")
            }
            Lookalike::Code => format!(
                "{place} may be a code, or a date with its year at either end. If it is a date, give it the type date"
            ),
        })
    }

    pub fn guess(&self) -> SheetType {
        self.guess_with(self.numbers.choose([true; 2]).0)
    }

    fn guess_with(&self, mark: usize) -> SheetType {
        let loses_digits = self.has_codes || (self.has_huge_integers && self.has_floats[mark]);
        let is_numeric = self.numbers.fits() && !loses_digits && self.spaced < self.values;
        match self.values {
            _ if self.reason_to_keep_text().is_some() => SheetType::Text,
            1.. if is_numeric && self.has_floats[mark] => SheetType::Number,
            1.. if is_numeric => SheetType::Integer,
            1.. if self.dates.fits() => SheetType::Date,
            _ => SheetType::Text,
        }
    }

    /// Decides how to convert the column. If its values are ambiguous or do not fit the chosen type, this adds a
    /// question to the report, and the column is read as text until the user answers.
    pub fn reader(
        &self,
        key: &str,
        chosen: Option<SheetType>,
        habits: &SheetConventions,
        report: &mut UploadReport,
    ) -> CellReader {
        let with_time = self.has_times && self.dates.fits();
        let as_text = CellReader {
            kind: SheetType::Text,
            way: 0,
            with_time,
            counts_from_1904: self.counts_from_1904,
        };
        let outcome = match chosen.unwrap_or(self.guess()) {
            SheetType::Text => {
                if let Some(why) = self.why_text()
                    && chosen.is_none()
                {
                    report.notes.push(format!("The column {key} is text, because {why}."));
                }
                return as_text;
            }
            SheetType::Date if self.values > 0 && self.likely_days == self.values => {
                return CellReader {
                    kind: SheetType::Date,
                    with_time: self.first_fractions[POINT].is_some(),
                    ..as_text
                };
            }
            SheetType::Date => self.date_order(habits).map(|way| (SheetType::Date, way)),
            _ => match self.list().filter(|_| habits.is_comma_separated && chosen.is_none()) {
                Some(place) if habits.numbers == only(POINT) => {
                    report.notes.push(format!(
                        "The column {key} is text, because {place} has a comma where fractions have a point."
                    ));
                    return as_text;
                }
                Some(place) if habits.numbers != only(COMMA) => {
                    Err((Ambiguity::Decimal, format!("{place} could be a list or a fraction")))
                }
                _ => self.decimal_mark(chosen, habits),
            },
        };
        match outcome {
            Ok((kind, way)) => {
                self.remark(key, kind, chosen.is_none(), habits, report);
                CellReader { kind, way, ..as_text }
            }
            Err((ambiguity, why)) => {
                report
                    .ambiguities
                    .push((ambiguity, format!("In the column {key}, {why}.")));
                as_text
            }
        }
    }

    fn why_text(&self) -> Option<String> {
        let is_majority = |fitted: usize| fitted * 2 > self.values.min(COUNTED_VALUES);
        let number = self
            .numbers
            .misfit()
            .filter(|_| is_majority(self.numbers.fitted))
            .map(|place| (place, "number"));
        let date = self
            .dates
            .misfit()
            .filter(|_| is_majority(self.dates.fitted))
            .map(|place| (place, "date"));
        self.reason_to_keep_text().or(number
            .or(date)
            .map(|(place, what)| format!("{place} is not a {what} like most of the others")))
    }

    fn date_order(&self, habits: &SheetConventions) -> Result<usize, (Ambiguity, String)> {
        match (self.dates.misfit(), self.dates.choose(habits.dates)) {
            (Some(place), _) => Err((Ambiguity::Type, format!("{place} is not a date"))),
            (None, (_, Some(place))) => {
                let orders = [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst]
                    .into_iter()
                    .zip(["day", "month", "year"]);
                let allowed = self.dates.allowed(habits.dates);
                let parts = Vec::from_iter(
                    orders
                        .filter(|(order, _)| allowed[*order as usize])
                        .map(|(_, part)| part),
                );
                Err((
                    Ambiguity::Dates,
                    format!("{place} could have the {} first", parts.join(" or the ")),
                ))
            }
            (None, (way, None)) => Ok(way),
        }
    }

    fn decimal_mark(
        &self,
        chosen: Option<SheetType>,
        habits: &SheetConventions,
    ) -> Result<(SheetType, usize), (Ambiguity, String)> {
        let is_open = habits.numbers == [true; 2];
        let (way, difference) = self.numbers.choose(if is_open && habits.is_comma_separated {
            only(POINT)
        } else {
            habits.numbers
        });
        let kind = chosen.unwrap_or(self.guess_with(way));
        let fraction = if kind == SheetType::Integer {
            self.first_fractions[way].as_ref()
        } else {
            None
        };
        match (self.numbers.misfit().or(fraction), difference) {
            (Some(place), _) => Err((
                Ambiguity::Type,
                format!("{place} is not a {}", kind.label().to_lowercase()),
            )),
            (None, Some(place)) => Err((Ambiguity::Decimal, format!("{place} could be thousands or a fraction"))),
            (None, None) => Ok((kind, way)),
        }
    }

    /// Adds notes on what reading the column as numbers or dates changes, and where the guess may be wrong.
    fn remark(
        &self,
        key: &str,
        kind: SheetType,
        is_guessed: bool,
        habits: &SheetConventions,
        report: &mut UploadReport,
    ) {
        let notes = &mut report.notes;
        notes.extend(
            self.first_blank
                .iter()
                .map(|place| format!("In the column {key}, {place} and its like count as empty.")),
        );
        notes.extend(self.units.iter().map(|unit| match unit.as_str() {
            "%" => format!("The column {key} holds percentages, so 50% becomes 0.5."),
            _ => format!("The column {key} becomes plain numbers, without the {unit}."),
        }));
        if !is_guessed || kind == SheetType::Date {
            return;
        }
        if habits.has_types && !self.has_native_numbers {
            notes.push(format!("The column {key} is text in the workbook, and is read as numbers. If it holds codes, give it the type text."));
        }
        if let Some(place) = &self.numbering.first_padded
            && self.numbering.has_one_place
        {
            notes.push(format!("In the column {key}, {place} loses its last zero. If it is a version or a clause, give the column the type text."));
        }
        if self.likely_days == self.values && kind == SheetType::Integer {
            notes.push(format!(
                "The column {key} may be dates as Excel counts them. If so, give it the type date."
            ));
        }
    }
}
