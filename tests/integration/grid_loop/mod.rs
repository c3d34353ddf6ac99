//! Grid loops, under each strategy that the device has.

mod buffers;
mod mail;
mod misuse;
mod overlap;
mod runs;
mod state;
mod stencil;
mod strategies;
mod totals;
mod unroll;

use gridsync::*;

use crate::harness::*;

/// Whether this many small tiles are sure to run at once, even beside other tests. On a software
/// driver, whether two do depends on its threads.
fn is_sure_to_reside(device: &Device, tiles: usize) -> bool {
    device.info().progress == Progress::Fair && tiles <= scaled(device, 1, 320)
}

/// Split, automatic, and resident where that can be demanded.
pub fn strategies(device: &Device, tiles: usize) -> Vec<Option<Strategy>> {
    let resident = is_sure_to_reside(device, tiles).then_some(Some(Strategy::Resident));
    [Some(Strategy::Split), None].into_iter().chain(resident).collect()
}

/// The most resident strategy that will not be refused.
pub fn quickest(device: &Device, tiles: usize) -> Option<Strategy> {
    is_sure_to_reside(device, tiles).then_some(Strategy::Resident)
}

/// A kernel whose first three specialisation constants are its workgroup's size.
fn shaped(text: &str, [x, y, z]: [u32; 3]) -> Source {
    Source::glsl(text).specialise(0, x).specialise(1, y).specialise(2, z)
}

/// Many tiles are laid out in rows, since an axis may hold no more than 65,535.
pub fn new_loop(
    stream: &Stream,
    kernel: &Kernel,
    tiles: usize,
    strategy: Option<Strategy>,
) -> Result<GridLoop> {
    let rows = if tiles.is_multiple_of(100) { 100 } else { 1 };
    let mut grid_loop = stream.grid_loop(kernel, Grid::groups([tiles / rows, rows]))?;
    grid_loop.set_strategy(strategy);
    Ok(grid_loop)
}
