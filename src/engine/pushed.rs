//! The host's side of `gridsync/pushed.glsl`.

use crate::shader::abi;
use crate::vulkan::Patience;

/// What the patterns of one dispatch are told.
#[derive(Clone, Copy)]
pub struct Pushed([u32; abi::PUSHED_WORDS as usize]);

impl Pushed {
    pub fn new(Patience { budget, lull }: Patience) -> Self {
        Self([0; _]).with(abi::PUSHED_PATIENCE, budget).with(abi::PUSHED_LULL, lull)
    }

    /// Sets the word with one of the `PUSHED_` numbers.
    pub fn with(mut self, word: u32, value: u32) -> Self {
        self.0[word as usize] = value;
        self
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.0)
    }
}
