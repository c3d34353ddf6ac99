//! The formats of `gs_printf`, which are C's with vectors.

use std::fmt::Write;

use super::{Number, Scalar};

/// A wider field or a longer fraction than this is surely a mistake.
const MAX_WIDTH: usize = 256;

/// A format, with the types of its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PrintFormat {
    /// Each with the text before it.
    fields: Vec<(String, Field)>,
    tail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Field {
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
    /// 32 or 64 bits wide.
    scalar: Scalar,
    lanes: u32,
}

impl PrintFormat {
    /// Each argument is a scalar type and a number of lanes. The error says what is wrong.
    pub fn parse(mut text: &str, arguments: &[(Scalar, u32)]) -> Result<Self, String> {
        let (mut fields, mut literal) = (Vec::new(), String::new());
        while let Some((before, rest)) = text.split_once('%') {
            literal += before;
            text = rest;
            if let Some(rest) = text.strip_prefix('%') {
                literal.push('%');
                text = rest;
                continue;
            }
            let &argument =
                arguments.get(fields.len()).ok_or("it has more fields than arguments")?;
            let field = Field::parse(&mut text, argument)
                .map_err(|why| format!("field {} {why}", fields.len() + 1))?;
            fields.push((std::mem::take(&mut literal), field));
        }
        if fields.len() < arguments.len() {
            return Err("it has more arguments than fields".into());
        }
        literal += text.strip_suffix('\n').unwrap_or(text);
        Ok(Self { fields, tail: literal })
    }

    /// How many words its arguments take.
    pub fn words(&self) -> usize {
        self.fields.iter().map(|(_, field)| (field.lanes * field.scalar.bytes() / 4) as usize).sum()
    }

    /// The line, with no ending. A 64-bit number has its low word first.
    pub fn apply(&self, words: &[u32]) -> String {
        let (mut words, mut line) = (words.iter().copied().map(u64::from), String::new());
        for (before, field) in &self.fields {
            line += before;
            for lane in 0..field.lanes {
                let halves = words.by_ref().take(field.scalar.bytes() as usize / 4);
                let bits = halves.zip([0, 32]).fold(0, |bits, (half, shift)| bits | half << shift);
                line += if lane > 0 { ", " } else { "" };
                field.write(bits, &mut line);
            }
        }
        line + &self.tail
    }
}

/// Takes the start of `text` that is made of these characters.
fn take<'a>(text: &mut &'a str, characters: &str) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !characters.contains(c)).unwrap_or(text.len()));
    taken
}

fn take_number(text: &mut &str) -> Result<usize, String> {
    match take(text, "0123456789") {
        "" => Ok(0),
        digits => digits
            .parse()
            .ok()
            .filter(|&number| number <= MAX_WIDTH)
            .ok_or(format!("is wider than {MAX_WIDTH}")),
    }
}

impl Field {
    /// The argument's own type says what `v` and `l` would, so they are optional.
    fn parse(text: &mut &str, (scalar, lanes): (Scalar, u32)) -> Result<Self, String> {
        let (flags, width) = (take(text, "-+ 0#").to_owned(), take_number(text)?);
        let precision = (!take(text, ".").is_empty()).then(|| take_number(text)).transpose()?;
        take(text, "v234l");
        let mut rest = text.chars();
        let conversion = rest.next().ok_or("is cut short")?;
        *text = rest.as_str();
        // GL_EXT_debug_printf spells this one backwards.
        if conversion == 'u' && scalar.bytes() == 8 {
            take(text, "l");
        }
        match (conversion, matches!(scalar, Scalar::F32 | Scalar::F64)) {
            ('d' | 'i' | 'u', false)
            | ('x' | 'X' | 'o', _)
            | ('f' | 'F' | 'e' | 'E' | 'g' | 'G', true) => {
                Ok(Self { flags, width, precision, conversion, scalar, lanes })
            }
            _ => Err(format!("is `%{conversion}`, which cannot print `{scalar}`")),
        }
    }

    fn write(&self, bits: u64, line: &mut String) {
        let has = |flag| self.flags.contains(flag);
        let least = self.precision.unwrap_or(1);
        let (is_negative, prefix, digits) =
            match (self.conversion.to_ascii_lowercase(), self.scalar.decode(bits)) {
                ('x', _) => (false, if has('#') { "0x" } else { "" }, format!("{bits:0least$x}")),
                ('o', _) => (false, if has('#') { "0" } else { "" }, format!("{bits:0least$o}")),
                (style, Number::Float(number)) => (
                    number.is_sign_negative(),
                    "",
                    float(number.abs(), style, self.precision.unwrap_or(6)),
                ),
                ('d' | 'i', Number::Integer(number)) => {
                    (number < 0, "", format!("{:0least$}", number.abs()))
                }
                _ => (false, "", format!("{bits:0least$}")),
            };
        let sign = [(is_negative, "-"), (has('+'), "+"), (has(' '), " ")]
            .into_iter()
            .find(|(applies, _)| *applies);
        let (start, width) = (sign.map_or("", |(_, sign)| sign).to_owned() + prefix, self.width);
        let zeros = if has('0') && !has('-') { width.saturating_sub(start.len()) } else { 0 };
        let mut text = format!("{start}{digits:0>zeros$}");
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        // Writing to a string cannot fail.
        let _ =
            if has('-') { write!(line, "{text:<width$}") } else { write!(line, "{text:>width$}") };
    }
}

/// A number that is not negative, as `%f`, `%e` or `%g` gives it.
fn float(number: f64, style: char, precision: usize) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let scientific = |precision: usize| {
        let text = format!("{number:.precision$e}");
        let (digits, exponent) = text.split_once('e').expect("the number is finite");
        (digits.to_owned(), exponent.parse::<i32>().expect("an exponent is a number"))
    };
    let trimmed = |digits: String| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits,
    };
    let places = if style == 'g' { precision.max(1) - 1 } else { precision };
    match (style, scientific(places)) {
        ('f', _) => format!("{number:.precision$}"),
        ('e', (digits, exponent)) => format!("{digits}e{exponent:+03}"),
        (_, (_, exponent)) if (-4..=places as i32).contains(&exponent) => {
            trimmed(format!("{number:.*}", (places as i32 - exponent) as usize))
        }
        (_, (digits, exponent)) => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(text: &str, scalar: Scalar, number: impl Into<Number>) -> String {
        let bits = scalar.encode(number.into()).unwrap();
        PrintFormat::parse(text, &[(scalar, 1)]).unwrap().apply(&[bits as u32, (bits >> 32) as u32])
    }

    #[test]
    fn numbers_are_printed_as_c_does() {
        for (text, number, expected) in [
            ("%d", -42, "-42"),
            ("[%6d]", -42, "[   -42]"),
            ("[%-6d]", 42, "[42    ]"),
            ("%+06d", 42, "+00042"),
            ("%.4i", -42, "-0042"),
            ("%u", -1, "4294967295"),
            ("%#010x", 255, "0x000000ff"),
            ("100%% %X\n", 255, "100% FF"),
        ] {
            assert_eq!(print(text, Scalar::I32, number), expected);
        }
        for (text, number, expected) in [
            ("%f", 1.5, "1.500000"),
            ("%8.2lf", -0.125, "   -0.12"),
            ("%e", 12345.678, "1.234568e+04"),
            ("%g", 0.0001, "0.0001"),
            ("%g", 0.00001234, "1.234e-05"),
            ("%g", 100000.0, "100000"),
            ("%G", 999999.5, "1E+06"),
            ("%g", -0.0, "-0"),
            ("%f", f64::NEG_INFINITY, "-inf"),
            ("%x", 1.0, "3ff0000000000000"),
        ] {
            assert_eq!(print(text, Scalar::F64, number), expected);
        }
        assert_eq!(print("%ul.", Scalar::U64, u64::MAX), "18446744073709551615.");
    }

    #[test]
    fn a_format_that_does_not_suit_its_arguments_is_refused() {
        for (text, why) in [
            ("%f", "field 1 is `%f`, which cannot print `u32`"),
            ("%s", "`%s`"),
            ("%u %u", "more fields"),
            ("none", "more arguments"),
            ("%5", "cut short"),
            ("%99999999999999999999999u", "wider"),
        ] {
            assert!(
                PrintFormat::parse(text, &[(Scalar::U32, 1)]).unwrap_err().contains(why),
                "{text}"
            );
        }
    }
}
