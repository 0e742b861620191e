//! What really happened on a forecast's dates, and the scores against it.

use chrono::Utc;
use itertools::Itertools;
use ndarray::{Axis, Zip};

use super::{INITIAL, Plan, record::normal};
use crate::{
    error::Result,
    model::Bundle,
    ocean::{
        Date, Layout, Region, State, Variable,
        cf::{Attributes, Frame},
    },
    read::{Catalog, Reader},
    store::{FieldStore, Folder},
    verify::{Against, Key, Metric, Regions, Score, Tally},
};

#[derive(PartialEq)]
pub enum Need {
    Required,
    IfPresent,
}

/// Stores whatever the files have of the forecast's variables on `dates`. Nothing is filled in.
pub fn stage(forecast: &Layout, catalog: &Catalog, dates: &[Date], path: &Folder, need: Need) -> Result<()> {
    let layout = forecast.only(&catalog.variables());
    if layout.variables.is_empty() {
        return if need == Need::Required { Err(catalog.lacks(&forecast.variables)) } else { Ok(()) };
    }
    let reader = Reader::new(catalog, &layout, None)?;
    let held = layout
        .variables
        .iter()
        .flat_map(|&variable| reader.dates_of(variable))
        .sorted()
        .dedup()
        .collect_vec();
    // Days that have not come yet are somebody's forecast, which serves only if the user says so.
    let today = Utc::now().date_naive();
    let covered = dates
        .iter()
        .copied()
        .filter(|date| held.contains(date) && (*date <= today || need == Need::Required))
        .collect_vec();
    if covered.is_empty() {
        let [held, valid] = [&held, dates].map(|dates| layout.cadence.label_all(dates));
        ensure!(need == Need::IfPresent, Unusable, "it has {held}, and the forecast is for {valid}");
        return Ok(());
    }
    let store =
        FieldStore::without_coordinates(path, Frame::new(&layout, covered.clone()), Attributes::new())?;
    covered.into_iter().enumerate().try_for_each(|(time, date)| store.write(time, &reader.read(date)?))
}

/// A caution, if the sea level of the reference at `path` seems to have another datum than the initial state's.
pub fn other_datum(path: &Folder, initial: &Folder) -> Result<Option<String>> {
    /// More than a basin's mean level moves by in a forecast's first steps, in metres.
    const SUSPECT: f64 = 0.08;
    let Some(reference) = FieldStore::open_if_there(path)? else { return Ok(None) };
    let initial = FieldStore::open(initial)?;
    let level = |store: &FieldStore, time: usize| {
        store
            .frame
            .layout
            .channels_of(Variable::Zos)
            .next()
            .map(|channel| store.read_channel(time.into(), channel))
            .transpose()
    };
    let levels = level(&reference, 0)?.zip(level(&initial, initial.frame.dates.len() - 1)?);
    let rise = levels.map(|(later, start)| initial.frame.layout.grid.area_mean((later - start).view()));
    Ok(rise.filter(|rise| rise.abs() > SUSPECT).map(|rise| {
        format!("the reference's mean sea level is {rise:+.2} m from the initial state's; if its datum differs, the scores of zos mean little")
    }))
}

pub struct Scorer<'a> {
    reference: FieldStore,
    initial: FieldStore,
    plan: &'a Plan,
    normal_at_start: Option<State>,
}

impl<'a> Scorer<'a> {
    /// For the run that was staged in `folder`.
    pub fn new(bundle: &Bundle, plan: &'a Plan, folder: &Folder, reference: FieldStore) -> Result<Self> {
        Ok(Self {
            reference,
            initial: FieldStore::open(&folder.join(INITIAL))?,
            plan,
            normal_at_start: normal(bundle, plan, plan.start)?,
        })
    }

    /// The model's scores and the baselines', on the same cells. Where there is a `normal` state, it
    /// is a baseline too, and what persists is the departure from it.
    pub fn score(&self, forecast: &State, lead: usize, normal: Option<&State>) -> Result<Vec<Score>> {
        let Frame { layout: Layout { grid, .. }, dates, .. } = &self.reference.frame;
        let Ok(time) = dates.binary_search(&forecast.date) else { return Ok(Vec::new()) };
        let (model_channels, start) =
            (self.initial.frame.layout.channels(), self.initial.frame.dates.len() - 1);
        let whole = Regions::new(grid, vec![Region::global()]);
        let hindsight = Some(self.plan.hindsight.join(", ")).filter(|known| !known.is_empty());
        let mut scores = Vec::new();
        for (number, channel) in self.reference.frame.layout.channels().into_iter().enumerate() {
            let own = model_channels
                .iter()
                .position(|own| *own == channel)
                .expect("the reference has the model's channels");
            let [normal, normal_at_start] = [normal, self.normal_at_start.as_ref()]
                .map(|state| state.map(|state| state.values.index_axis(Axis(0), own)));
            let mut persistence = self.initial.read_channel(start.into(), own)?;
            if let Some((now, then)) = normal.zip(normal_at_start) {
                Zip::from(&mut persistence).and(now).and(then).for_each(|value, &now, &then| {
                    *value = if value.is_nan() { now } else { now + (*value - then) };
                });
            }
            let forecasts = [
                (self.plan.model.as_str(), Some(forecast.values.index_axis(Axis(0), own))),
                (
                    "persistence",
                    Some(persistence.view()).filter(|_| !self.plan.absent.contains(&channel.variable)),
                ),
                ("climatology", normal),
            ];
            let truth = self.reference.read_channel(time.into(), number)?;
            let (names, fields): (Vec<_>, Vec<_>) =
                forecasts.into_iter().filter_map(|(name, field)| Some((name, field?))).unzip();
            for (name, sums) in names.into_iter().zip(whole.sums(&fields, truth.view(), None)) {
                let key = Key::new(Against::Analysis, name, channel.variable, Region::GLOBAL, lead)
                    .at(channel.depth, None);
                let own = key
                    .scores(&[&Tally::Field(sums[0])])
                    .into_iter()
                    .filter(|score| score.metric == Metric::Rmse);
                scores.extend(own.map(|score| Score {
                    hindsight: hindsight.clone().filter(|_| name == self.plan.model),
                    ..score
                }));
            }
        }
        Ok(scores)
    }
}
