//! Runs a step as whole graphs in a row, each of which may use the outputs of those before.
//!
//! A graph runs only if the step needs something that it gives, and only once for a history if
//! nothing that it takes changes from lead to lead.

use std::{collections::HashSet, mem, sync::Arc};

use chrono::Datelike;
use itertools::Itertools;
use ndarray::{Array, Array3, ArrayD, Axis, Dimension, Ix3, Ix4, arr1};
use ort::value::TensorElementType;
use rayon::prelude::*;

use super::{
    Bundle, Cancel, Execution, Routing, Step, Trajectory,
    device::{Device, HISTORY, NEWEST},
    glue::Glue,
    graph::Graph,
    manifest::GraphGroup,
    missing,
    runtime::Runtime,
    tensors::Tensors,
};
use crate::{
    error::{Context, Result},
    ocean::Variable,
};

const ROUTING: [&str; 3] = ["routing_probabilities", "routing_weights", "routing_sources"];

pub struct Whole {
    bundle: Arc<Bundle>,
    /// The graphs of a group run side by side.
    groups: Vec<Vec<Graph>>,
    /// The arrays of `static.nc` that graphs take.
    statics: Tensors,
    /// The names of all that changes from lead to lead.
    changing: HashSet<String>,
    device: Device,
    /// Makes a step's outputs one state, with NaN on land. `None` where no step starts from another.
    join: Option<(Graph, Tensors)>,
}

struct WholeTrajectory<'a> {
    model: &'a Whole,
    history: Tensors,
    /// What follows from the history alone.
    lasting: Tensors,
    /// All that the last step computed.
    latest: Tensors,
    kept: Vec<Tensors>,
}

impl Whole {
    pub fn load(bundle: &Arc<Bundle>, groups: &[GraphGroup], runtime: &Runtime) -> Result<Self> {
        let load_group = |group: &GraphGroup| -> Result<Vec<Graph>> {
            let together = group.files().iter().counts_by(|file| file.lead).into_values().max().unwrap_or(1);
            let side_by_side = runtime.threads.min(together);
            group
                .files()
                .par_iter()
                .map(|file| Graph::load(bundle, file, runtime, runtime.threads / side_by_side))
                .collect()
        };
        let groups: Vec<_> = groups.iter().map(load_group).try_collect()?;

        let (stored, mut statics) = (bundle.statics()?, Tensors::default());
        for name in
            groups.iter().flatten().flat_map(|graph| &graph.inputs).unique().filter(|name| stored.has(name))
        {
            let values: ArrayD<f32> = stored.read(name, |value| value as f32)?;
            statics = statics.with(name, values)?;
        }
        let mut changing = HashSet::from(["lead", "month", "forcing"].map(str::to_owned));
        for graph in groups.iter().flatten() {
            if graph.lead.is_some() || graph.inputs.iter().any(|name| changing.contains(name)) {
                changing.extend(graph.outputs.iter().cloned());
            }
        }
        let device = Device::new(runtime, &bundle.manifest, 0, 4)?;
        let statics = device.upload(&statics)?;
        let mut whole = Self { bundle: bundle.clone(), groups, statics, changing, device, join: None };
        whole.join = bundle.manifest.feeds_back().then(|| whole.joining(runtime)).transpose()?;
        Ok(whole)
    }

    fn joining(&self, runtime: &Runtime) -> Result<(Graph, Tensors)> {
        let outputs = self.bundle.manifest.layout.variables.iter().map(|&variable| self.output_of(variable));
        let mut glue = Glue::default();
        let parts = outputs.dedup().map(|name| glue.input(&name, 3)).collect();
        let state = glue.concat(parts, 0);
        let at_sea = glue.input_of(TensorElementType::Bool, "at sea", 3);
        let choices = vec![at_sea, glue.with_axis(state, 0), glue.input("on land", 1)];
        glue.apply("Where", choices);
        let constants = Tensors::default()
            .with("at sea", self.bundle.wet()?.to_owned())?
            .with("on land", arr1(&[f32::NAN]))?;
        Ok((glue.finish(NEWEST, 4, runtime)?, self.device.upload(&constants)?))
    }

    /// The output that holds `variable`: its own, or the one for all.
    fn output_of(&self, variable: Variable) -> String {
        let own = format!("next_{variable}");
        if self.groups.iter().flatten().any(|graph| graph.outputs.contains(&own)) {
            own
        } else {
            "next".to_owned()
        }
    }

    /// The graphs of each group that lead to `outputs`, given what is `known`.
    fn needed(&self, mut outputs: HashSet<String>, known: &Tensors, lead: usize) -> Vec<Vec<&Graph>> {
        let mut groups = Vec::new();
        for group in self.groups.iter().rev() {
            let gives =
                |graph: &&Graph| graph.outputs.iter().any(|name| outputs.contains(name) && !known.has(name));
            let needed = group
                .iter()
                .filter(|graph| graph.lead.is_none_or(|own| own == lead))
                .filter(gives)
                .collect_vec();
            outputs.extend(needed.iter().flat_map(|graph| graph.inputs.iter().cloned()));
            groups.insert(0, needed);
        }
        groups
    }
}

impl Execution for Whole {
    fn begin(
        &self,
        history: Vec<Array3<f32>>,
        kept: Vec<Array3<f32>>,
    ) -> Result<Box<dyn Trajectory + Send + '_>> {
        let on_device = |name, states: &[Array3<f32>]| {
            let stacked = ndarray::stack(Axis(0), &states.iter().map(|state| state.view()).collect_vec());
            self.device.upload(&Tensors::default().with(name, stacked.context("stacking states")?)?)
        };
        Ok(Box::new(WholeTrajectory {
            model: self,
            history: on_device(HISTORY, &history)?,
            lasting: Tensors::default(),
            latest: Tensors::default(),
            kept: kept.chunks(1).map(|state| on_device(NEWEST, state)).try_collect()?,
        }))
    }

    fn graphs(&self) -> Vec<&Graph> {
        self.groups.iter().flatten().collect()
    }
}

impl WholeTrajectory<'_> {
    fn fetch(&self, name: &str) -> Result<Tensors> {
        self.model.device.download(if self.latest.has(name) { &self.latest } else { &self.lasting }, name)
    }

    fn output<D: Dimension>(&self, name: &str) -> Result<Array<f32, D>> {
        Ok(self.fetch(name)?.view(name)?.to_owned())
    }

    fn fields(&self, variables: &[Variable]) -> Result<Array3<f32>> {
        let layout = &self.model.bundle.manifest.layout;
        if variables.iter().any(|&variable| self.model.output_of(variable) == "next") {
            return self.output("next");
        }
        let mut fields = missing(layout.shape());
        for &variable in variables {
            let name = self.model.output_of(variable);
            let fetched = self.fetch(&name)?;
            let given = fetched.view::<Ix3>(&name)?;
            let mut own = fields.slice_axis_mut(Axis(0), layout.channels_of(variable).into());
            ensure!(
                given.dim() == own.dim(),
                Internal,
                "{name} has the shape {:?}, not {:?}",
                given.dim(),
                own.dim()
            );
            own.assign(&given);
        }
        Ok(fields)
    }
}

impl Trajectory for WholeTrajectory<'_> {
    fn predict(&mut self, step: Step, cancel: &Cancel) -> Result<(Array3<f32>, Option<Routing>)> {
        let model = self.model;
        self.latest = Tensors::default()
            .with_number("lead", step.lead)?
            .with_number("month", step.date.month() as usize)?
            .with_number("start_month", step.from.month() as usize)?;
        if let Some(forcing) = step.forcing {
            self.latest.extend(Tensors::default().with("forcing", forcing)?);
        }
        let mut outputs: HashSet<_> =
            step.variables.iter().map(|&variable| model.output_of(variable)).collect();
        outputs.extend(ROUTING.iter().filter(|_| step.routing).map(|name| name.to_string()));

        for group in model.needed(outputs, &self.lasting, step.lead) {
            let run = |graph: &&Graph| {
                cancel.check()?;
                graph.run(&[&self.latest, &self.lasting, &self.history, &model.statics])
            };
            let results: Vec<_> = group.par_iter().with_max_len(1).map(run).collect::<Result<_>>()?;
            for (graph, results) in group.into_iter().zip(results) {
                let changes = graph.outputs.iter().any(|name| model.changing.contains(name));
                if changes { self.latest.extend(results) } else { self.lasting.extend(results) }
            }
        }

        let routing = || -> Result<_> {
            Ok(Routing {
                probabilities: self.output(ROUTING[0])?,
                weights: self.output(ROUTING[1])?,
                sources: self.output(ROUTING[2])?,
            })
        };
        Ok((self.fields(step.variables)?, step.routing.then(routing).transpose()?))
    }

    fn keep(&mut self) -> Result<()> {
        let (join, constants) = self.model.join.as_ref().expect("the rollout feeds back");
        self.kept.push(join.run(&[&mem::take(&mut self.latest), &self.lasting, constants])?);
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        self.lasting = Tensors::default();
        self.history = self.model.device.push(&self.history, &mem::take(&mut self.kept))?;
        Ok(())
    }

    fn states(&self) -> Result<[Vec<Array3<f32>>; 2]> {
        let states_in = |tensors, name| -> Result<Vec<_>> {
            let fetched = self.model.device.download(tensors, name)?;
            Ok(fetched.view::<Ix4>(name)?.outer_iter().map(|state| state.to_owned()).collect())
        };
        let kept = self.kept.iter().map(|state| states_in(state, NEWEST)).flatten_ok();
        Ok([states_in(&self.history, HISTORY)?, kept.try_collect()?])
    }
}
