//! Causal attention over the keys and values of earlier positions, which are kept as panels like the weights.

use rayon::prelude::*;

use super::Config;
use crate::math::{self, Column, PANEL, Rows, padded};

const QUERIES_PER_TASK: usize = 24;

/// What one key head of one layer remembers.
#[derive(Clone, Default)]
pub struct Head {
    /// A panel for every 64 positions, with a row for each.
    keys: Vec<Vec<Column>>,
    /// A panel for every 64 dimensions, with a column for each position.
    values: Vec<Vec<Column>>,
}

impl Head {
    /// Whatever was stored at this position or later is forgotten.
    fn store(&mut self, position: usize, key: &[f32], value: &[f32]) {
        self.keys.resize_with(position / PANEL + 1, || vec![Column::default(); key.len()]);
        for (column, key) in self.keys[position / PANEL].iter_mut().zip(key) {
            column.set(position % PANEL, *key);
        }
        self.values.resize_with(value.len().div_ceil(PANEL), Vec::new);
        for (panel, value) in self.values.iter_mut().zip(value.chunks(PANEL)) {
            panel.truncate(position);
            panel.push(Column::from_fn(|row| value.get(row).copied().unwrap_or_default()));
        }
    }

    /// The queries are in order of position.
    fn attend(&self, queries: &mut [Query]) {
        let Some(last) = queries.last() else { return };
        let (count, seen) = (queries.len(), last.position + 1);
        let mut scores = Rows::new(count, seen);
        product(self.keys.iter().map(|panel| &panel[..]), queries.iter().map(|query| query.vector), &mut scores);
        let rows = scores.iter_mut().zip(&*queries);
        let sums: Vec<_> = rows.map(|(scores, query)| math::softmax(scores, query.position + 1)).collect();
        let mut mixed = Rows::new(count, last.vector.len());
        product(self.values.iter().map(|panel| &panel[..seen]), scores.iter(), &mut mixed);
        for ((query, mixed), sum) in queries.iter_mut().zip(mixed.iter()).zip(sums) {
            query.output.iter_mut().zip(mixed).for_each(|(output, mixed)| *output = mixed / sum);
        }
    }
}

fn product<'a>(panels: impl Iterator<Item = &'a [Column]>, inputs: impl Iterator<Item = &'a [f32]>, output: &mut Rows) {
    let inputs: Vec<_> = inputs.collect();
    for (panel, outputs) in panels.zip(output.by_panel().chunks_mut(inputs.len())) {
        math::multiply(panel, &inputs, outputs);
    }
}

struct Query<'a> {
    position: usize,
    vector: &'a [f32],
    output: &'a mut [f32],
}

/// The positions of a batch, with the sine and cosine of each one's angles.
pub struct Positions {
    first: usize,
    turns: Vec<Vec<(f32, f32)>>,
}

impl Positions {
    pub fn new(first: usize, count: usize, frequencies: &[f32]) -> Self {
        let turns = |position| frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect();
        Self { first, turns: (first..first + count).map(turns).collect() }
    }
}

fn rotate(heads: &mut [f32], turns: &[(f32, f32)], scale: f32) {
    for head in heads.chunks_exact_mut(2 * turns.len()) {
        let (front, back) = head.split_at_mut(turns.len());
        for ((x, y), (sin, cos)) in front.iter_mut().zip(back).zip(turns) {
            (*x, *y) = ((*x * cos - *y * sin) * scale, (*y * cos + *x * sin) * scale);
        }
    }
}

/// Each row of `projected` holds a token's queries, keys and values, each padded to whole panels.
pub fn attend(config: &Config, heads: &mut [Head], positions: &Positions, projected: &mut Rows, output: &mut Rows) {
    let (size, group) = (config.head_size(), config.num_attention_heads / heads.len());
    let mut by_head: Vec<Vec<Query>> = heads.iter().map(|_| Vec::new()).collect();
    let tokens = projected.iter_mut().zip(output.iter_mut()).zip(&positions.turns);
    for (position, ((row, output), turns)) in (positions.first..).zip(tokens) {
        let (queries, rest) = row.split_at_mut(padded(config.query_size()));
        let (keys, values) = rest.split_at_mut(padded(config.key_size()));
        rotate(queries, turns, (size as f32).sqrt().recip());
        rotate(keys, turns, 1.0);
        for ((head, key), value) in heads.iter_mut().zip(keys.chunks(size)).zip(values.chunks(size)) {
            head.store(position, key, value);
        }
        for (index, (vector, output)) in
            queries[..config.query_size()].chunks(size).zip(output.chunks_mut(size)).enumerate()
        {
            by_head[index / group].push(Query { position, vector, output });
        }
    }
    by_head.par_iter_mut().zip(&*heads).for_each(|(queries, head)| {
        queries.par_chunks_mut(QUERIES_PER_TASK).for_each(|queries| head.attend(queries));
    });
}
