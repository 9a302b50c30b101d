//! The one product that all the time goes to. It is compiled for each instruction set, and chosen at run time.

use std::array;

use fearless_simd::{Level, dispatch, prelude::*};
use half::bf16;

/// The rows of a matrix are stored in panels of this many, column after column, so a product reads memory in order.
pub const PANEL: usize = 64;
const WORDS: usize = PANEL / 2;
const HIGH_HALF: u32 = 0xFFFF_0000;

/// One column of a panel. Word `i` holds row `i` below row `i + 32`: a shift or a mask turns either into an `f32`.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Column([u32; WORDS]);

impl Column {
    pub fn from_fn(value: impl Fn(usize) -> f32) -> Self {
        Self(array::from_fn(|word| narrow(value(word)) | narrow(value(word + WORDS)) << 16))
    }

    pub fn get(&self, row: usize) -> f32 {
        let word = self.0[row % WORDS];
        f32::from_bits(if row < WORDS { word << 16 } else { word & HIGH_HALF })
    }

    pub fn set(&mut self, row: usize, value: f32) {
        let word = &mut self.0[row % WORDS];
        *word = if row < WORDS { *word & HIGH_HALF | narrow(value) } else { *word & !HIGH_HALF | narrow(value) << 16 };
    }
}

fn narrow(value: f32) -> u32 {
    bf16::from_f32(value).to_bits().into()
}

/// Sets each output to the panel times the input of the same index. An input may be longer than the panel.
pub fn multiply(panel: &[Column], inputs: &[&[f32]], outputs: &mut [&mut [f32; PANEL]]) {
    multiply_at(Level::new(), panel, inputs, outputs);
}

fn multiply_at(level: Level, panel: &[Column], inputs: &[&[f32]], outputs: &mut [&mut [f32; PANEL]]) {
    dispatch!(level, simd => tiles(simd, panel, inputs, outputs));
}

/// Picks tiles whose sums fill the registers: 32 with AVX-512 and NEON, and otherwise 16.
#[inline(always)]
fn tiles<S: Simd>(simd: S, panel: &[Column], inputs: &[&[f32]], outputs: &mut [&mut [f32; PANEL]]) {
    let is_widest = S::u32s::LEN == 16;
    let has_32_registers = is_widest || cfg!(target_arch = "aarch64");
    let mut done = 0;
    while done < inputs.len() {
        let (inputs, outputs) = (&inputs[done..], &mut outputs[done..]);
        done += match inputs.len() {
            6.. if has_32_registers => tile::<S, 6, 2>(simd, panel, inputs, outputs),
            6.. => tile::<S, 6, 1>(simd, panel, inputs, outputs),
            3.. => tile::<S, 3, 2>(simd, panel, inputs, outputs),
            _ if is_widest => tile::<S, 1, 2>(simd, panel, inputs, outputs),
            _ => tile::<S, 1, 4>(simd, panel, inputs, outputs),
        };
    }
}

/// Multiplies the first `INPUTS` inputs, `VECTORS` vectors of words at a time, and returns `INPUTS`.
#[inline(always)]
fn tile<S: Simd, const INPUTS: usize, const VECTORS: usize>(
    simd: S,
    panel: &[Column],
    inputs: &[&[f32]],
    outputs: &mut [&mut [f32; PANEL]],
) -> usize {
    let lanes = S::u32s::LEN;
    // Cut to one length here, the inputs need no bounds checks in the loop.
    let mut cut: [&[f32]; INPUTS] = [&[]; INPUTS];
    for (cut, input) in cut.iter_mut().zip(&inputs[..INPUTS]) {
        *cut = &input[..panel.len()];
    }
    for first in (0..WORDS / (lanes * VECTORS)).map(|pass| pass * lanes * VECTORS) {
        let mut sums = [[[S::f32s::splat(simd, 0.0); 2]; VECTORS]; INPUTS];
        for (index, column) in panel.iter().enumerate() {
            for vector in 0..VECTORS {
                let words = S::u32s::from_slice(simd, &column.0[first + vector * lanes..][..lanes]);
                let (low, high) = (S::f32s::from_bits(words << 16), S::f32s::from_bits(words & HIGH_HALF));
                for (sums, input) in sums.iter_mut().zip(cut) {
                    let factor = S::f32s::splat(simd, input[index]);
                    sums[vector] = [low.mul_add(factor, sums[vector][0]), high.mul_add(factor, sums[vector][1])];
                }
            }
        }
        for (sums, output) in sums.iter().zip(&mut outputs[..INPUTS]) {
            for (vector, [low, high]) in sums.iter().enumerate() {
                low.store_slice(&mut output[first + vector * lanes..][..lanes]);
                high.store_slice(&mut output[WORDS + first + vector * lanes..][..lanes]);
            }
        }
    }
    INPUTS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels() -> Vec<Level> {
        let best = Level::new();
        let mut levels = vec![best, Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(best.as_avx2().map(Level::Avx2).into_iter().chain(best.as_sse4_2().map(Level::Sse4_2)));
        levels
    }

    /// Small whole numbers are exact in bfloat16, and so are their sums in any order.
    #[test]
    fn every_instruction_set_and_tile_gives_the_plain_product() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut numbers = |count| (0..count).map(|_| f32::from(random.i8(..))).collect::<Vec<_>>();
        for (columns, count) in [1, 7, 130].into_iter().flat_map(|columns| (1..=14).map(move |count| (columns, count)))
        {
            let (weights, inputs) = (numbers(PANEL * columns), numbers(count * columns));
            let panel: Vec<_> = (0..columns).map(|at| Column::from_fn(|row| weights[row * columns + at])).collect();
            let inputs: Vec<_> = inputs.chunks(columns).collect();
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let expected: Vec<_> =
                inputs.iter().flat_map(|input| weights.chunks(columns).map(|row| dot(row, input))).collect();
            for level in levels() {
                let mut outputs = vec![[f32::NAN; PANEL]; count];
                multiply_at(level, &panel, &inputs, &mut outputs.iter_mut().collect::<Vec<_>>());
                assert_eq!(outputs.as_flattened(), expected, "{level:?}, {columns} columns, {count} inputs");
            }
        }
    }
}
