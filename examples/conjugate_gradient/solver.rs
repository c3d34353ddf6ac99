//! The host's side of `conjugate_gradient.comp`.

use gridsync::{Buffer, DeviceInfo, Grid, GridLoop, LoopRun, Result, Source, Stream, Value};

use super::matrix::{Csr, Real};
use super::tiles::Tiles;

/// Past these, a tile's part of the matrix no longer fits its registers.
const MOST_THREADS: usize = 256;
const MOST_ROWS_EACH: usize = 8;
const MOST_ENTRIES_KEPT: usize = 8;
const FEWEST_THREADS: usize = 64;
const NO_ROW: u32 = u32::MAX;

pub struct ConjugateGradient<T> {
    /// As the latest solve left it.
    pub x: Buffer<T>,
    order: Buffer<u32>,
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<T>,
    imports: Buffer<u32>,
    iterations: GridLoop,
}

/// The rows in a tile: enough for a tile on each compute unit, or fewer if its halo would not fit shared memory.
fn cut_into_tiles<T: Real>(
    device: &DeviceInfo,
    matrix: &Csr<T>,
    most_threads: usize,
) -> (usize, Tiles<T>) {
    let in_unit = (matrix.starts.len() - 1).div_ceil(device.compute_units.unwrap_or(64) as usize);
    let mut tile_rows =
        in_unit.next_power_of_two().clamp(FEWEST_THREADS, most_threads * MOST_ROWS_EACH);
    loop {
        let tiles = Tiles::of(matrix, tile_rows);
        let shared_bytes = (tile_rows + tiles.most_imports() + most_threads) * size_of::<T>();
        if shared_bytes + 2048 <= device.limits.shared_bytes as usize || tile_rows == FEWEST_THREADS
        {
            return (tile_rows, tiles);
        }
        tile_rows /= 2;
    }
}

impl<T: Real> ConjugateGradient<T> {
    /// The matrix must be symmetric and positive definite.
    pub fn new(stream: &Stream, matrix: &Csr<T>) -> Result<Self> {
        let (device, rows) = (stream.device(), matrix.starts.len() - 1);
        let most_threads = MOST_THREADS.min(device.info().limits.workgroup_size[0] as usize);
        let (tile_rows, tiles) = cut_into_tiles(device.info(), matrix, most_threads);
        let threads = tile_rows.min(most_threads);
        let imports_each = tiles.most_imports().div_ceil(threads).max(1);
        let longest_row = matrix
            .starts
            .array_windows()
            .map(|[start, end]| (end - start) as usize)
            .max()
            .unwrap_or(0);
        let sizes = [
            ("WORDS_IN_REAL", size_of::<T>() / 4),
            ("THREADS", threads),
            ("ROWS", tile_rows / threads),
            ("IMPORTS", imports_each),
            ("EXPORTS", tiles.most_exports.div_ceil(threads).max(1)),
            ("LONGEST_ROW", longest_row),
            ("KEPT", longest_row.clamp(1, MOST_ENTRIES_KEPT)),
        ];
        let source =
            Source::glsl(include_str!("conjugate_gradient.comp")).named("conjugate_gradient");
        let source = source.define("Real", T::GLSL);
        let kernel = device.kernel(
            sizes.into_iter().fold(source, |source, (name, size)| source.define(name, size)),
        )?;

        let mut imports = Vec::new();
        for of_tile in &tiles.imports {
            imports.extend(
                of_tile
                    .iter()
                    .copied()
                    .chain(std::iter::repeat(NO_ROW))
                    .take(threads * imports_each),
            );
        }
        Ok(Self {
            x: stream.zeros(rows)?,
            order: stream.upload(&tiles.order)?,
            starts: stream.upload(&tiles.matrix.starts)?,
            columns: stream.upload(&tiles.matrix.columns)?,
            values: stream.upload(&tiles.matrix.values)?,
            imports: stream.upload(&imports)?,
            iterations: stream.grid_loop(&kernel, Grid::groups(tiles.imports.len()))?,
        })
    }

    /// Queues a solve from x = 0, which stops once the residual's norm is `goal` at most. The run
    /// takes a step for each iteration, and one more.
    pub fn solve(
        &mut self,
        stream: &Stream,
        b: &Buffer<T>,
        goal: f64,
        most_iterations: u64,
    ) -> Result<LoopRun> {
        let Self { x, order, starts, columns, values, imports, iterations } = self;
        iterations.restart_at(0);
        let args = (
            &*starts,
            &*columns,
            &*values,
            &*imports,
            &*order,
            b,
            x,
            Value(T::from_f64(goal * goal)),
        );
        stream.run_loop(iterations, most_iterations + 1, args)
    }
}
