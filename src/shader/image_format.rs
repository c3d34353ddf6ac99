//! How an image's texels are stored.

use std::fmt;

use rspirv::spirv::ImageFormat as Declared;

use super::Scalar;

/// Each row is a format, what a storage image declares for it, its size, and what a kernel reads from it.
macro_rules! formats {
    ($($format:ident $declared:ident $bytes:literal $scalar:ident)*) => {
        /// How an [`Image`](crate::Image) stores a texel. The names are wgpu's.
        ///
        /// A kernel sees `Uint` and `Sint` channels as integers, and all others as floats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[expect(missing_docs, reason = "each name gives its channels, their bits and their type")]
        pub enum Format { $($format),* }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$format),*];

            fn row(self) -> (Declared, u32, Scalar) {
                match self { $(Self::$format => (Declared::$declared, $bytes, Scalar::$scalar)),* }
            }
        }
    };
}

formats! {
    R8Unorm R8 1 F32
    R8Uint R8ui 1 U32
    Rg8Unorm Rg8 2 F32
    Rgba8Unorm Rgba8 4 F32
    Rgba8UnormSrgb Unknown 4 F32
    Rgba8Snorm Rgba8Snorm 4 F32
    Rgba8Uint Rgba8ui 4 U32
    Rgba8Sint Rgba8i 4 I32
    Bgra8Unorm Unknown 4 F32
    Bgra8UnormSrgb Unknown 4 F32
    Rgb10a2Unorm Rgb10A2 4 F32
    Rg11b10Ufloat R11fG11fB10f 4 F32
    R16Unorm R16 2 F32
    R16Uint R16ui 2 U32
    R16Float R16f 2 F32
    Rg16Float Rg16f 4 F32
    Rgba16Unorm Rgba16 8 F32
    Rgba16Uint Rgba16ui 8 U32
    Rgba16Sint Rgba16i 8 I32
    Rgba16Float Rgba16f 8 F32
    R32Uint R32ui 4 U32
    R32Sint R32i 4 I32
    R32Float R32f 4 F32
    Rg32Uint Rg32ui 8 U32
    Rg32Sint Rg32i 8 I32
    Rg32Float Rg32f 8 F32
    Rgba32Uint Rgba32ui 16 U32
    Rgba32Sint Rgba32i 16 I32
    Rgba32Float Rgba32f 16 F32
}

impl Format {
    /// The size of a texel.
    pub fn bytes(self) -> u32 {
        self.row().1
    }

    /// What a kernel reads from a channel.
    pub fn scalar(self) -> Scalar {
        self.row().2
    }

    pub(super) fn declared_as(declared: Declared) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.row().0 == declared)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
