//! Stores and scores a forecast's steps.

use ndarray::Axis;

use super::{
    FIELDS, Outcome, Plan, REFERENCE,
    checkpoint::{self, Gathered},
    provenance::{self, provenance},
    reference::Scorer,
    steps::Made,
};
use crate::{
    error::Result,
    model::{Bundle, Lead, Model, Perturbations},
    ocean::{Date, Layout, State, Variable, cf::Frame},
    store::{FieldStore, Folder, Slot},
    tasks::routing,
    verify::{Index, nino34},
};

pub struct Recorder<'a> {
    bundle: &'a Bundle,
    plan: &'a Plan,
    folder: &'a Folder,
    perturbations: Option<&'a Perturbations<'a>>,
    scorer: Option<Scorer<'a>>,
    fields: FieldStore,
    gathered: Gathered,
}

impl<'a> Recorder<'a> {
    /// `gathered` is from a checkpoint, where a run goes on.
    pub fn new(
        model: &'a Model,
        plan: &'a Plan,
        folder: &'a Folder,
        perturbations: Option<&'a Perturbations<'a>>,
        gathered: Option<Gathered>,
    ) -> Result<Self> {
        let bundle = &*model.bundle;
        let (fields, gathered) = match gathered {
            Some(mut gathered) => {
                let mut fields = super::fields(folder)?;
                if let Some(changes) = provenance::on_resuming(&fields.attributes, model, plan) {
                    fields.add_attributes(changes)?;
                }
                gathered.outcome.provider = model.provider;
                (fields, gathered)
            }
            None => {
                let experts = bundle.manifest.experts.filter(|_| plan.outputs.routing);
                let routes = experts.map(|experts| routing::begin(bundle, experts)).transpose()?;
                let (step_seconds, scores, indices) = Default::default();
                let outcome = Outcome { provider: model.provider, step_seconds, scores, indices };
                let fields =
                    FieldStore::create(&folder.join(FIELDS), frame(bundle, plan), provenance(model, plan))?;
                (fields, Gathered { outcome, routes })
            }
        };
        let scorer = FieldStore::open_if_there(&folder.join(REFERENCE))?
            .map(|reference| Scorer::new(bundle, plan, folder, reference));
        Ok(Self { bundle, plan, folder, perturbations, scorer: scorer.transpose()?, fields, gathered })
    }

    pub fn record(&mut self, Made { done, member, seconds, lead, snapshot }: Made) -> Result<()> {
        self.gathered.outcome.step_seconds.push(seconds);
        lead.map_or(Ok(()), |lead| self.store(member, lead))?;
        let Some(snapshot) = snapshot else { return Ok(()) };
        checkpoint::save(self.folder, done, &self.bundle.manifest.layout, snapshot, &self.gathered)?;
        self.folder.sync()
    }

    pub fn finish(self) -> Result<Outcome> {
        self.gathered.routes.iter().try_for_each(|routes| routing::save(routes, self.folder))?;
        self.folder.sync().map(|()| self.gathered.outcome)
    }

    fn store(&mut self, member: usize, Lead { lead, mut state, routing }: Lead) -> Result<()> {
        let (bundle, outputs, Gathered { outcome, routes }) =
            (self.bundle, &self.plan.outputs, &mut self.gathered);
        let (layout, normal) = (&bundle.manifest.layout, normal(bundle, self.plan, state.date)?);
        self.perturbations.iter().try_for_each(|perturbations| {
            perturbations.add_errors(member, lead, &outputs.variables, &mut state)
        })?;
        if let Some(normal) = normal.as_ref().filter(|_| outputs.variables.contains(&Variable::Tos)) {
            let realization = outputs.ensemble.map(|_| member + 1);
            outcome
                .indices
                .extend(index(bundle, &state, normal, lead).map(|index| Index { realization, ..index }));
        }
        routes
            .iter_mut()
            .zip(&routing)
            .filter(|_| member == 0)
            .try_for_each(|(routes, month)| routes.add(month))?;

        let slot = Slot { source: member, time: outputs.leads.partition_point(|earlier| *earlier < lead) };
        let taken_off = normal.as_ref().filter(|_| outputs.anomalies);
        let anomalies =
            taken_off.map(|normal| State { date: state.date, values: &state.values - &normal.values });
        self.fields.write_from(layout, slot, anomalies.as_ref().unwrap_or(&state))?;
        if let Some(scorer) = self.scorer.as_ref().filter(|_| member + 1 == outputs.members()) {
            if outputs.ensemble.is_some() {
                state.take_from(layout, &self.fields.read(slot.time)?, &self.fields.frame.layout);
                taken_off.iter().for_each(|normal| state.values += &normal.values);
            }
            outcome.scores.extend(scorer.score(&state, lead, normal.as_ref())?);
        }
        Ok(())
    }
}

/// The model's climatology, on the datum of the user's files.
pub fn normal(bundle: &Bundle, plan: &Plan, date: Date) -> Result<Option<State>> {
    let mut normal = bundle.has_climatology().then(|| bundle.normal_state(date)).transpose()?;
    normal.iter_mut().for_each(|normal| {
        normal.raise_sea_level(&bundle.manifest.layout, plan.sea_level_offset.unwrap_or(0.0))
    });
    Ok(normal)
}

fn index(bundle: &Bundle, state: &State, normal: &State, lead: usize) -> Option<Index> {
    let layout = &bundle.manifest.layout;
    let channel = layout.channels_of(Variable::Tos).next()?;
    let anomaly = &state.values.index_axis(Axis(0), channel) - &normal.values.index_axis(Axis(0), channel);
    Some(Index {
        name: "nino34".to_owned(),
        realization: None,
        lead,
        date: state.date,
        value: nino34(&layout.grid, anomaly.view())?,
        base_period: bundle.manifest.base_periods.get(&Variable::Tos)?.clone(),
    })
}

fn frame(bundle: &Bundle, plan: &Plan) -> Frame {
    let layout: Layout = bundle.manifest.layout.only(&plan.outputs.variables);
    Frame {
        start: Some(plan.start),
        members: plan.outputs.ensemble.map_or(0, |ensemble| ensemble.members),
        anomalies_from: if plan.outputs.anomalies {
            bundle.manifest.base_periods.clone()
        } else {
            Default::default()
        },
        ..Frame::new(&layout, plan.valid_dates(&layout))
    }
}
