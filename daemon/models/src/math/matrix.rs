//! Weights in panels, and their product with a batch of activations across the cores.

use anyhow::Result;
use rayon::prelude::*;

use super::{Column, PANEL, multiply};

/// A task takes no more inputs than this, so that a matrix of few panels still keeps every core busy.
const INPUTS_PER_TASK: usize = 48;

pub fn padded(length: usize) -> usize {
    length.next_multiple_of(PANEL)
}

/// One vector for each token of a batch, each padded to whole panels.
pub struct Rows {
    values: Vec<f32>,
    width: usize,
}

impl Rows {
    pub fn new(count: usize, width: usize) -> Self {
        Self { values: vec![0.0; count * padded(width)], width: padded(width) }
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn iter_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width)
    }

    /// What each panel writes: the first panel's part of every row, then the second's.
    pub fn by_panel(&mut self) -> Vec<&mut [f32; PANEL]> {
        let (panels, mut parts) = (self.width / PANEL, Vec::with_capacity(self.values.len() / PANEL));
        let mut rows: Vec<_> = self.iter_mut().map(|row| row.as_chunks_mut().0.iter_mut()).collect();
        for _ in 0..panels {
            parts.extend(rows.iter_mut().filter_map(Iterator::next));
        }
        parts
    }
}

#[derive(Default)]
pub struct Matrix {
    panels: Vec<Vec<Column>>,
}

impl Matrix {
    /// Adds rows below the last whole panel. `read(first, count)` gives their values, row after row.
    pub fn append(
        &mut self,
        [rows, columns]: [usize; 2],
        read: impl Fn(usize, usize) -> Result<Vec<f32>> + Sync,
    ) -> Result<()> {
        let panels = (0..rows).into_par_iter().step_by(PANEL).map(|first| {
            let mut values = read(first * columns, PANEL.min(rows - first) * columns)?;
            values.resize(PANEL * columns, 0.0);
            Ok((0..columns).map(|column| Column::from_fn(|row| values[row * columns + column])).collect())
        });
        self.panels.extend(panels.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    pub fn copy_row(&self, row: usize, output: &mut [f32]) {
        for (output, column) in output.iter_mut().zip(&self.panels[row / PANEL]) {
            *output = column.get(row % PANEL);
        }
    }

    pub fn multiply(&self, inputs: &Rows, outputs: &mut Rows) {
        assert_eq!(outputs.width, self.panels.len() * PANEL);
        let inputs: Vec<_> = inputs.iter().collect();
        outputs.by_panel().par_chunks_mut(inputs.len()).zip(&self.panels).for_each(|(outputs, panel)| {
            let tasks = inputs.par_chunks(INPUTS_PER_TASK).zip(outputs.par_chunks_mut(INPUTS_PER_TASK));
            tasks.for_each(|(inputs, outputs)| multiply(panel, inputs, outputs));
        });
    }
}
