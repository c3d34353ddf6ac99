//! Cuts a sparse matrix into tiles of rows that need little from each other.

use super::matrix::Csr;

pub struct Tiles<T> {
    /// The matrix's rows, a tile after another. Every other row number here is a place in this.
    pub order: Vec<u32>,
    /// Its columns are places among a tile's own rows, and then its imports. Each row starts on the diagonal.
    pub matrix: Csr<T>,
    /// For each tile, the other tiles' rows that it reads, in order.
    pub imports: Vec<Vec<u32>>,
    /// The rows that others read are among this many at the start of each tile.
    pub most_exports: usize,
}

impl<T: Copy> Tiles<T> {
    /// Tiles take rows in their order, unless compact ones would need less from each other.
    pub fn of(whole: &Csr<T>, tile_rows: usize) -> Self {
        let mut order: Vec<u32> = (0..whole.starts.len() as u32 - 1).collect();
        let plain = Self::in_order(whole, order.clone(), tile_rows);
        bisect(whole, &mut order, tile_rows, &mut vec![false; plain.order.len()]);
        let compact = Self::in_order(whole, order, tile_rows);
        std::cmp::min_by_key(plain, compact, Self::most_imports)
    }

    fn in_order(whole: &Csr<T>, mut order: Vec<u32>, tile_rows: usize) -> Self {
        let most_exports = put_exports_first(whole, &mut order, tile_rows);
        let places = places_in(&order);

        let mut matrix = Csr { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let mut imports = Vec::new();
        for (first, tile) in (0..).step_by(tile_rows).zip(order.chunks(tile_rows)) {
            let first_entry = matrix.columns.len();
            for &row in tile {
                let mut entries: Vec<usize> = whole.entries(row).collect();
                entries.sort_by_key(|&entry| whole.columns[entry] != row);
                let columns = entries.iter().map(|&entry| whole.columns[entry]);
                matrix.columns.extend(columns.map(|column| places[column as usize]));
                matrix.values.extend(entries.iter().map(|&entry| whole.values[entry]));
                matrix.starts.push(matrix.columns.len() as u32);
            }
            imports.push(make_local(&mut matrix.columns[first_entry..], first, tile_rows as u32));
        }
        Self { order, matrix, imports, most_exports }
    }

    pub fn most_imports(&self) -> usize {
        self.imports.iter().map(Vec::len).max().unwrap_or(0)
    }
}

fn places_in(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    (0..).zip(order).for_each(|(place, &row)| places[row as usize] = place);
    places
}

/// Within each tile. Returns the most that one has.
fn put_exports_first<T>(matrix: &Csr<T>, order: &mut [u32], tile_rows: usize) -> usize {
    let (places, mut is_exported) = (places_in(order), vec![false; order.len()]);
    let tile_of = |row: u32| places[row as usize] as usize / tile_rows;
    for &row in order.iter() {
        for &column in &matrix.columns[matrix.entries(row)] {
            is_exported[column as usize] |= tile_of(column) != tile_of(row);
        }
    }
    let exports_of_each = order.chunks_mut(tile_rows).map(|tile| {
        tile.sort_by_key(|&row| !is_exported[row as usize]);
        tile.partition_point(|&row| is_exported[row as usize])
    });
    exports_of_each.max().unwrap_or(0)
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
