//! Runs an encode-process-decode network a tile of sea cells at a time, one thread to a tile.
//!
//! What does not depend on the state is folded into two terms for each edge when the model loads.
//! Tiles are summed in a fixed order, so the number of threads never changes a bit.

mod tile;

use itertools::Itertools;
use ndarray::{Array2, Array3, ArrayView2, Axis, Ix2, Ix3, s};
use ort::value::TensorElementType;
use rayon::prelude::*;

use self::tile::{Connections, Tile};
use super::{
    Bundle, Cancel, Execution, Routing, Step, Trajectory,
    device::{Device, HISTORY, NEWEST},
    glue::Glue,
    graph::Graph,
    manifest::{GraphFile, TiledGraphs},
    missing,
    runtime::Runtime,
    tensors::Tensors,
};
use crate::error::{Context, Result};

const ALL_LEADS: &str = "leads";

pub struct Tiled {
    encoder: Stage,
    mesh: Graph,
    decoder: Stage,
    tiles: Vec<Tile>,
    tile_cells: usize,
    positions: Vec<usize>,
    nodes: usize,
    shape: (usize, usize, usize),
    device: Device,
    /// The decoder's output: `next` for one lead, or `leads` for all, one after another.
    prediction: &'static str,
    /// Makes the tiles' predictions one state. `None` where no step starts from another.
    join: Option<Graph>,
}

/// A graph that runs on each tile, and the terms that are folded for it.
struct Stage {
    fold: Graph,
    graph: Graph,
    /// For as many of the first tiles as memory allows.
    folded: Vec<Tensors>,
}

struct TiledTrajectory<'a> {
    model: &'a Tiled,
    /// `history`, by cell, time and channel.
    states: Tensors,
    /// Every lead from one history shares these.
    encoded: Option<Encoded>,
    decoded: Vec<Decoded>,
}

/// A tile's last prediction, or all of this history's.
struct Decoded {
    on_device: Tensors,
    on_host: Tensors,
}

struct Encoded {
    tiles: Vec<Tensors>,
    mesh: Tensors,
}

impl Stage {
    fn load(
        bundle: &Bundle,
        [fold, graph]: [&GraphFile; 2],
        tiles: &[Tile],
        runtime: &Runtime,
    ) -> Result<Self> {
        let (fold, graph) = (Graph::load(bundle, fold, runtime, 1)?, Graph::load(bundle, graph, runtime, 1)?);
        let tile_bytes =
            tiles.first().map_or(Ok(0), |tile| fold.run(&[&tile.inputs]).map(|terms| terms.bytes()))?;
        let cached = tiles.par_iter().take(runtime.fold_cache_bytes / 2 / tile_bytes.max(1));
        let folded = cached.map(|tile| fold.run(&[&tile.inputs])).collect::<Result<_>>()?;
        Ok(Self { fold, graph, folded })
    }

    /// Each tile's outputs go to `then` while the next tile runs.
    fn run<'a, T: Send>(
        &self,
        tiles: &[Tile],
        cancel: &Cancel,
        scopes: impl Fn(usize) -> Vec<&'a Tensors> + Sync,
        then: impl Fn(Tensors) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_tile = |(number, tile): (usize, &Tile)| {
            cancel.check()?;
            let run_with = |terms| self.graph.run(&[&[terms, &tile.inputs][..], &scopes(number)].concat());
            then(match self.folded.get(number) {
                Some(terms) => run_with(terms)?,
                None => run_with(&self.fold.run(&[&tile.inputs])?)?,
            })
        };
        tiles.par_iter().with_max_len(1).enumerate().map(run_tile).collect()
    }
}

impl Tiled {
    pub fn load(bundle: &Bundle, graphs: &TiledGraphs, runtime: &Runtime) -> Result<Self> {
        let shape = bundle.manifest.layout.shape();
        let connections = Connections::read(bundle.statics()?, shape.1 * shape.2)?;
        let device = Device::new(runtime, &bundle.manifest, 1, 3)?;
        let mesh = Graph::load(bundle, &graphs.mesh, runtime, runtime.threads)?;
        let tile_cells = runtime.tile_cells(mesh.width.unwrap_or(usize::MAX));
        let tiles = connections.tiles(tile_cells, &device)?;
        let decoder = Stage::load(bundle, [&graphs.fold_decoder, &graphs.decode], &tiles, runtime)?;
        Ok(Self {
            mesh,
            encoder: Stage::load(bundle, [&graphs.fold_encoder, &graphs.encode], &tiles, runtime)?,
            prediction: if decoder.graph.outputs.iter().any(|name| name == "next") {
                "next"
            } else {
                ALL_LEADS
            },
            join: bundle.manifest.feeds_back().then(|| joining(tiles.len(), runtime)).transpose()?,
            decoder,
            device,
            tiles,
            tile_cells,
            positions: connections.positions,
            nodes: connections.nodes,
            shape,
        })
    }

    fn encode(&self, states: &Tensors, cancel: &Cancel) -> Result<Encoded> {
        let with_sums = |tile| Ok((self.device.download(&tile, "sums")?, tile));
        let (sums, tiles): (Vec<_>, _) =
            self.encoder.run(&self.tiles, cancel, |_| vec![states], with_sums)?.into_iter().unzip();
        let width = sums.first().map_or(Ok(0), |tile| tile.view::<Ix2>("sums").map(|sums| sums.ncols()))?;
        // A large region sums 100,000 messages, which is too many for single precision.
        let mut totals = Array2::<f64>::zeros((self.nodes, width));
        for (tile, own) in self.tiles.iter().zip(&sums) {
            for (&node, sum) in tile.nodes.iter().zip(own.view::<Ix2>("sums")?.rows()) {
                totals.row_mut(node).zip_mut_with(&sum, |total, &part| *total += f64::from(part));
            }
        }
        let mesh = self.mesh.run(&[&Tensors::default().with("sums", totals.mapv(|total| total as f32))?])?;
        Ok(Encoded { tiles, mesh })
    }

    /// Puts the tiles' predictions, each by channel and cell, back on the grid.
    fn unpack(&self, predictions: &[ArrayView2<f32>]) -> Result<Array3<f32>> {
        let (channels, rows, columns) = self.shape;
        let fits = |(tile, values): (&Tile, &ArrayView2<f32>)| values.dim() == (channels, tile.cells.len());
        ensure!(
            self.tiles.iter().zip(predictions).all(fits),
            Internal,
            "the model's output has the wrong shape"
        );
        let mut fields = missing(self.shape);
        let flat = fields.as_slice_mut().expect("it is new").par_chunks_mut(rows * columns);
        flat.enumerate().for_each(|(channel, field)| {
            for (tile, values) in self.tiles.iter().zip(predictions) {
                let cells = self.positions[tile.cells.clone()].iter().zip(values.row(channel));
                cells.for_each(|(&position, &value)| field[position] = value);
            }
        });
        Ok(fields)
    }
}

impl Execution for Tiled {
    fn begin(
        &self,
        history: Vec<Array3<f32>>,
        _: Vec<Array3<f32>>,
    ) -> Result<Box<dyn Trajectory + Send + '_>> {
        let (channels, rows, columns) = self.shape;
        let mut packed = Array3::zeros((self.positions.len(), history.len(), channels));
        for (time, state) in history.into_iter().enumerate() {
            let fields =
                state.into_shape_with_order((channels, rows * columns)).context("packing a state")?;
            let parts =
                packed.axis_chunks_iter_mut(Axis(0), self.tile_cells).into_par_iter().zip(&self.tiles);
            parts.for_each(|(mut part, tile)| {
                let positions = &self.positions[tile.cells.clone()];
                for (mut cells, field) in
                    part.slice_mut(s![.., time, ..]).columns_mut().into_iter().zip(fields.rows())
                {
                    cells.iter_mut().zip(positions).for_each(|(cell, &position)| *cell = field[position]);
                }
            });
        }
        let states = self.device.upload(&Tensors::default().with(HISTORY, packed)?)?;
        Ok(Box::new(TiledTrajectory { model: self, states, encoded: None, decoded: Vec::new() }))
    }

    fn graphs(&self) -> Vec<&Graph> {
        vec![&self.encoder.fold, &self.encoder.graph, &self.mesh, &self.decoder.fold, &self.decoder.graph]
    }
}

/// Of each tile it takes the rows from `first` to `end`, for a decoder may give further leads.
fn joining(tiles: usize, runtime: &Runtime) -> Result<Graph> {
    let mut glue = Glue::default();
    let tiles = (0..tiles).map(|number| glue.input(&number.to_string(), 2)).collect_vec();
    let [first, end] = ["first", "end"].map(|name| glue.input_of(TensorElementType::Int64, name, 1));
    let part = |tile| {
        let by_channel = glue.apply("Slice", vec![tile, first.clone(), end.clone()]);
        let by_cell = glue.apply("Transpose", vec![by_channel]);
        glue.with_axis(by_cell, 1)
    };
    let parts = tiles.into_iter().map(part).collect();
    glue.concat(parts, 0);
    glue.finish(NEWEST, 3, runtime)
}

impl Trajectory for TiledTrajectory<'_> {
    fn predict(&mut self, step: Step, cancel: &Cancel) -> Result<(Array3<f32>, Option<Routing>)> {
        let model = self.model;
        if self.decoded.is_empty() || model.prediction != ALL_LEADS {
            self.decoded.clear();
            let encoded = &*match &mut self.encoded {
                Some(encoded) => encoded,
                absent => absent.insert(model.encode(&self.states, cancel)?),
            };
            let lead = Tensors::default().with_number("lead", step.lead)?;
            self.decoded = model.decoder.run(
                &model.tiles,
                cancel,
                |tile| vec![&encoded.tiles[tile], &encoded.mesh, &self.states, &lead],
                |on_device| {
                    Ok(Decoded { on_host: model.device.download(&on_device, model.prediction)?, on_device })
                },
            )?;
        }
        let first = if model.prediction == ALL_LEADS { (step.lead - 1) * model.shape.0 } else { 0 };
        let predictions = self.decoded.iter().map(|tile| {
            let all = tile.on_host.view::<Ix2>(model.prediction)?;
            ensure!(first + model.shape.0 <= all.nrows(), Internal, "the model gave no lead {}", step.lead);
            Ok(all.slice_move(s![first..first + model.shape.0, ..]))
        });
        Ok((model.unpack(&predictions.collect::<Result<Vec<_>>>()?)?, None))
    }

    /// The tiles still hold it.
    fn keep(&mut self) -> Result<()> {
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        let (model, decoded) = (self.model, std::mem::take(&mut self.decoded));
        self.encoded = None;
        let tiles = Tensors::numbered(decoded.iter().map(|tile| &tile.on_device), model.prediction)?;
        let rows = Tensors::default().with_number("first", 0)?.with_number("end", model.shape.0)?;
        let newest = model.join.as_ref().expect("the rollout feeds back").run(&[&tiles, &rows])?;
        self.states = model.device.push(&self.states, &[newest])?;
        Ok(())
    }

    fn states(&self) -> Result<[Vec<Array3<f32>>; 2]> {
        let fetched = self.model.device.download(&self.states, HISTORY)?;
        let unpack = |state: ArrayView2<f32>| {
            let tiles = state.axis_chunks_iter(Axis(0), self.model.tile_cells);
            self.model.unpack(&tiles.map(|tile| tile.reversed_axes()).collect::<Vec<_>>())
        };
        Ok([fetched.view::<Ix3>(HISTORY)?.axis_iter(Axis(1)).map(unpack).try_collect()?, Vec::new()])
    }
}
