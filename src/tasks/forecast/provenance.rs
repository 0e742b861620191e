//! What a forecast's output says of how it was made.

use chrono::{SecondsFormat, Utc};
use itertools::Itertools;
use serde_json::json;

use super::Plan;
use crate::{
    model::Model,
    ocean::cf::{self, Attributes},
};

pub fn provenance(model: &Model, plan: &Plan) -> Attributes {
    let manifest = &model.bundle.manifest;
    let cadence = manifest.layout.cadence;
    let program = concat!("Oceancast ", env!("CARGO_PKG_VERSION"));
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let training = manifest
        .training
        .as_ref()
        .map(|training| format!("{}, {} to {}", training.data, training.first, training.last));
    let reduction = manifest.reduction.as_ref().filter(|reduction| reduction.precision == model.precision());
    let if_any = |text: String| Some(text).filter(|text| !text.is_empty());
    cf::attributes(json!({
        "Conventions": "CF-1.8",
        "title": format!("{} forecast from {}", plan.model, cadence.label(plan.start)),
        "source": format!("{program}, {}: {}", plan.model, manifest.description),
        "history": format!("{now} made by {program}"),
        "model": plan.model,
        "model_checksum": plan.model_checksum,
        "model_training": training.unwrap_or_else(|| "untrained".to_owned()),
        "ensemble_seed": plan.outputs.ensemble.map(|ensemble| ensemble.seed),
        "provider": model.provider,
        "precision": model.precision(),
        "precision_rmse_ratio": reduction.map(|reduction| reduction.rmse_ratio),
        "inputs": plan.inputs.join("\n"),
        "absent_inputs": if_any(plan.absent.iter().join(" ")),
        "climatological_forcing_from": plan.climatological_forcing_from.map(|date| cadence.label(date)),
        "hindsight": if_any(plan.hindsight.join(", ")),
        "filled_cells": plan.filled_cells,
        "sea_level_offset": plan.sea_level_offset,
        "comment": if_any(plan.notes.join("\n")),
    }))
}

/// For a run that goes on elsewhere than it began: each provider and precision, in a list.
pub fn on_resuming(so_far: &Attributes, model: &Model, plan: &Plan) -> Option<Attributes> {
    let now = provenance(model, plan);
    let all = |name| {
        let lists = [so_far, &now].into_iter().filter_map(|attributes| attributes.get(name)?.as_str());
        lists.flat_map(str::split_whitespace).unique().join(" ")
    };
    let changes = json!({
        "provider": all("provider"),
        "precision": all("precision"),
        "precision_rmse_ratio": now.get("precision_rmse_ratio"),
    });
    (so_far.get("provider") != changes.get("provider")).then(|| cf::attributes(changes))
}
