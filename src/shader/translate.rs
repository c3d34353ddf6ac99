//! Turns a source of any language into a module.

use std::path::PathBuf;

use super::module::Module;
use super::source::Code;
use super::{Constant, Problem, Source, prebuilt};

pub struct Translation {
    pub module: Module,
    /// The compiler's.
    pub warnings: String,
    pub included: Vec<PathBuf>,
    /// If the compiler has set the source's constants itself, what they are.
    pub overrides: Option<Vec<Constant>>,
    /// It was so when it was built.
    pub is_unchecked: bool,
}

impl Translation {
    fn bare(module: Module) -> Self {
        Self {
            module,
            warnings: String::new(),
            included: Vec::new(),
            overrides: None,
            is_unchecked: false,
        }
    }

    pub fn of(source: &Source) -> Result<Self, Problem> {
        match &source.code {
            #[cfg(feature = "glsl")]
            Code::Glsl(text) => Self::of_glsl(source, text),
            _ if !source.defines.is_empty() => {
                Err(Problem::unsupported("only GLSL text can take a define"))
            }
            Code::Spirv(bytes) => Module::from_bytes(bytes).map(Self::bare),
            Code::Prebuilt(bytes) => {
                let module = Module::from_bytes(bytes)?;
                Ok(Self { is_unchecked: prebuilt::is_unchecked(&module)?, ..Self::bare(module) })
            }
            #[cfg(feature = "wgsl")]
            Code::Wgsl(text) => {
                let (words, overrides) = super::wgsl::compile(source, text)?;
                let mut module = Module::parse(&words)?;
                super::passes::strip_stray_layout(&mut module)?;
                Ok(Self { overrides: Some(overrides), ..Self::bare(module) })
            }
        }
    }

    #[cfg(feature = "glsl")]
    fn of_glsl(source: &Source, text: &str) -> Result<Self, Problem> {
        use super::{glsl, module::string_operand};
        const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
        let own = source.headers.iter().map(|(name, text)| (&**name, &**text));
        let unit = glsl::Unit {
            name: &source.name,
            text,
            defines: &source.defines,
            include_dirs: &source.include_dirs,
            headers: &HEADERS.iter().copied().chain(own).collect::<Vec<_>>(),
            has_lines: true,
        };
        let glsl::Compiled { words, warnings, included } =
            unit.compile().map_err(Problem::Mistake)?;
        let mut module = Module::parse(&words)?;
        for string in
            module.globals.iter_mut().filter(|global| global.op == rspirv::spirv::Op::String)
        {
            string.operands = string_operand(&glsl::unescaped(&string.string(0)));
        }
        Ok(Self { warnings, included, ..Self::bare(module) })
    }
}
