//! Cuts a sparse matrix into tiles of rows that need little from each other.

use super::matrix::Csr;

pub struct Tiles<T> {
    /// The matrix's rows, a tile after another. Every other row number here is a place in this.
    pub order: Vec<u32>,
    /// Its columns are places among a tile's own rows, and then its imports.
    pub matrix: Csr<T>,
    /// For each tile, the other tiles' rows that it reads, in order.
    pub imports: Vec<Vec<u32>>,
}

impl<T: Copy> Tiles<T> {
    /// Rows keep their order, which suits shared memory, unless a tile would then import more than it has.
    pub fn of(whole: &Csr<T>, tile_rows: usize) -> Self {
        let rows = whole.starts.len() - 1;
        let tiles = Self::in_order(whole, (0..rows as u32).collect(), tile_rows);
        if tiles.most_imports() <= tile_rows {
            return tiles;
        }
        let mut order = tiles.order;
        bisect(whole, &mut order, tile_rows, &mut vec![false; rows]);
        Self::in_order(whole, order, tile_rows)
    }

    fn in_order(whole: &Csr<T>, order: Vec<u32>, tile_rows: usize) -> Self {
        let mut places = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &row)| places[row as usize] = place);

        let mut matrix = Csr { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let mut imports = Vec::new();
        for (first, tile) in (0..).step_by(tile_rows).zip(order.chunks(tile_rows)) {
            let first_entry = matrix.columns.len();
            for entries in tile.iter().map(|&row| whole.entries(row)) {
                let columns = whole.columns[entries.clone()].iter();
                matrix.columns.extend(columns.map(|&column| places[column as usize]));
                matrix.values.extend(&whole.values[entries]);
                matrix.starts.push(matrix.columns.len() as u32);
            }
            imports.push(make_local(&mut matrix.columns[first_entry..], first, tile_rows as u32));
        }
        Self { order, matrix, imports }
    }

    pub fn most_imports(&self) -> usize {
        self.imports.iter().map(Vec::len).max().unwrap_or(0)
    }
}

/// Renumbers one tile's columns, and returns its imports.
fn make_local(columns: &mut [u32], first: u32, tile_rows: u32) -> Vec<u32> {
    let own = first..first + tile_rows;
    let mut imports: Vec<u32> =
        columns.iter().copied().filter(|column| !own.contains(column)).collect();
    imports.sort_unstable();
    imports.dedup();
    for column in columns {
        *column = imports
            .binary_search(column)
            .map_or_else(|_| *column - first, |at| tile_rows + at as u32);
    }
    imports
}

/// Parts the rows near one end of the matrix's graph from those near the other, until each part is a tile.
fn bisect<T>(matrix: &Csr<T>, rows: &mut [u32], tile_rows: usize, is_unseen: &mut [bool]) {
    if rows.len() <= tile_rows {
        return rows.sort_unstable();
    }
    // The first search finds an end.
    for _ in 0..2 {
        order_by_distance_from_last(matrix, rows, is_unseen);
    }
    let (near, far) = rows.split_at_mut(rows.len().div_ceil(tile_rows) / 2 * tile_rows);
    bisect(matrix, near, tile_rows, is_unseen);
    bisect(matrix, far, tile_rows, is_unseen);
}

fn order_by_distance_from_last<T>(matrix: &Csr<T>, rows: &mut [u32], is_unseen: &mut [bool]) {
    rows.iter().for_each(|&row| is_unseen[row as usize] = true);
    let mut sees = |row: &&u32| std::mem::take(&mut is_unseen[**row as usize]);
    let (mut seen, mut searched) = (Vec::with_capacity(rows.len()), 0);
    for start in rows.iter().rev() {
        seen.extend(Some(start).filter(&mut sees));
        while let Some(&row) = seen.get(searched) {
            seen.extend(matrix.columns[matrix.entries(row)].iter().filter(&mut sees));
            searched += 1;
        }
    }
    rows.copy_from_slice(&seen);
}
