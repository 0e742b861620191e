//! Cuts the sea cells, with their edges to and from the mesh, into tiles.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array1, Array2, Array3, ArrayD, Axis, s};

use crate::{
    error::Result,
    model::{bundle::Statics, device::Device, tensors::Tensors},
};

/// The static fields of a tiled bundle. Cells are in the order that keeps a tile to few nodes.
pub struct Connections {
    /// Each cell's place in a flattened horizontal field.
    pub positions: Vec<usize>,
    pub nodes: usize,
    neighbours: Array2<i64>,
    cell_features: Array2<f32>,
    /// The edges to the mesh, sorted by cell.
    up_cell: Vec<usize>,
    up_node: Array1<i64>,
    up_features: Array2<f32>,
    /// The edges from the mesh: the same number for each cell.
    down_node: Array2<i64>,
    down_features: Array3<f32>,
}

pub struct Tile {
    pub cells: Range<usize>,
    /// The mesh node that each row of the tile's `sums` belongs to.
    pub nodes: Vec<usize>,
    pub inputs: Tensors,
}

impl Connections {
    pub fn read(statics: &Statics, grid_cells: usize) -> Result<Self> {
        let (index, single) = (|value| value as i64, |value| value as f32);
        let list = |name| statics.read(name, |value| value as usize).map(|list: Array1<_>| list.to_vec());
        let node_features: ArrayD<f32> = statics.read("node_features", single)?;
        let this = Self {
            positions: list("position")?,
            nodes: node_features.len_of(Axis(0)),
            neighbours: statics.read("neighbours", index)?,
            cell_features: statics.read("cell_features", single)?,
            up_cell: list("up_cell")?,
            up_node: statics.read("up_node", index)?,
            up_features: statics.read("up_features", single)?,
            down_node: statics.read("down_node", index)?,
            down_features: statics.read("down_features", single)?,
        };
        let by_cell = [
            this.neighbours.nrows(),
            this.cell_features.nrows(),
            this.down_node.nrows(),
            this.down_features.dim().0,
        ];
        ensure!(
            by_cell == [this.positions.len(); 4]
                && [this.up_node.len(), this.up_features.nrows()] == [this.up_cell.len(); 2]
                && this.up_cell.is_sorted()
                && this.positions.iter().all(|&position| position < grid_cells)
                && this.up_node.iter().all(|&node| (node as usize) < this.nodes),
            Internal,
            "the cells and edges in static.nc do not fit together"
        );
        Ok(this)
    }

    pub fn tiles(&self, size: usize, device: &Device) -> Result<Vec<Tile>> {
        let count = self.positions.len();
        (0..count).step_by(size).map(|first| self.tile(first..count.min(first + size), device)).collect()
    }

    fn tile(&self, cells: Range<usize>, device: &Device) -> Result<Tile> {
        let edge_at = |cell| self.up_cell.partition_point(|&sender| sender < cell);
        let edges = edge_at(cells.start)..edge_at(cells.end);
        let up_node = self.up_node.slice(s![edges.clone()]);
        let nodes = up_node.iter().copied().sorted().dedup().collect_vec();
        let up_cell: Array1<_> =
            self.up_cell[edges.clone()].iter().map(|cell| (cell - cells.start) as i64).collect();
        let inputs = Tensors::default()
            .with("neighbours", self.neighbours.slice(s![cells.clone(), ..]).to_owned())?
            .with("cell_features", self.cell_features.slice(s![cells.clone(), ..]).to_owned())?
            .with("up_cell", up_cell)?
            .with("up_node", up_node.to_owned())?
            .with("up_features", self.up_features.slice(s![edges, ..]).to_owned())?
            .with("tile_nodes", Array1::from(nodes.clone()))?
            .with("down_node", self.down_node.slice(s![cells.clone(), ..]).to_owned())?
            .with("down_features", self.down_features.slice(s![cells.clone(), .., ..]).to_owned())?;
        let inputs = device.upload(&inputs)?;
        Ok(Tile { cells, nodes: nodes.into_iter().map(|node| node as usize).collect(), inputs })
    }
}
