//! `String.format`.

use bigdecimal::RoundingMode;

use crate::{Result, Thrown, Value, Vm};

const MAX_WIDTH: usize = 100_000;
const DEFAULT_DECIMAL_PLACES: usize = 6;

/// One format specifier: `%[position$][flags][width][.precision]conversion`.
struct Specifier<'a> {
    /// The text between the `%` and the conversion.
    written: &'a str,
    /// Which argument to use, counting from 1.
    position: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'a> Specifier<'a> {
    /// Parses the specifier at the start of `text`, which follows a `%`. It also returns the text after it.
    fn parse(text: &'a str) -> Result<(Self, &'a str)> {
        let end = text
            .find(|c: char| c.is_ascii_alphabetic() || c == '%')
            .ok_or_else(|| Thrown::new("IllegalFormatException", "a format ends in `%`"))?;
        let written = &text[..end];
        let conversion = char::from(text.as_bytes()[end]);
        let (position, rest) = match written.split_once('$') {
            Some((position, rest)) => (position.parse().ok(), rest),
            None => (None, written),
        };
        let (flags, size) = rest.split_at(rest.find(|c| !"-+0, #".contains(c)).unwrap_or(rest.len()));
        let (width, precision) = size.split_once('.').unwrap_or((size, ""));
        let width: usize = width.parse().unwrap_or(0);
        let precision = precision.parse().ok();
        if width.max(precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(Thrown::too_large(MAX_WIDTH, "characters in a formatted field"));
        }
        Ok((Self { written, position, flags, width, precision, conversion }, &text[end + 1..]))
    }

    fn bad_argument(&self) -> Thrown {
        let Self { written, conversion, .. } = self;
        Thrown::new("IllegalFormatException", format!("%{written}{conversion} does not suit its argument"))
    }

    /// The text of `arg`, before the flags and width are applied.
    fn convert(&self, vm: &mut Vm, arg: &Value) -> Result<String> {
        Ok(match self.conversion.to_ascii_lowercase() {
            'b' => (!matches!(arg, Value::Null | Value::Bool(false))).to_string(),
            _ if arg.is_null() || vm.is_unknown(arg) => vm.text(arg)?,
            's' => vm.text(arg)?.chars().take(self.precision.unwrap_or(usize::MAX)).collect(),
            'c' => match arg.as_int().and_then(|code| char::from_u32(code as u32)) {
                Some(c) => c.into(),
                None => vm.text(arg)?,
            },
            'd' if arg.is_integer() => vm.text(arg)?,
            'x' | 'o' if arg.is_integer() => {
                let unsigned = match arg {
                    Value::Int(number) => (*number as u32).into(),
                    Value::Long(number) => (*number as u64).into(),
                    _ => arg.to_big(),
                };
                unsigned.to_str_radix(if self.conversion == 'o' { 8 } else { 16 })
            }
            'f' if arg.is_number() && !arg.is_integer() => {
                let places = self.precision.unwrap_or(DEFAULT_DECIMAL_PLACES) as i64;
                arg.to_decimal().with_scale_round(places, RoundingMode::HalfUp).to_plain_string()
            }
            'd' | 'x' | 'o' | 'f' => return Err(self.bad_argument()),
            _ => {
                let unknown = vm.unsupported(&format!("the format %{}", self.conversion))?;
                vm.text(&unknown)?
            }
        })
    }

    /// Applies the flags, the width and the case of the conversion.
    fn lay_out(&self, mut text: String) -> String {
        if self.flags.contains(',') {
            group_thousands(&mut text);
        }
        if self.flags.contains('+') && !text.starts_with('-') {
            text.insert(0, '+');
        }
        let padding = self.width.saturating_sub(text.chars().count());
        if self.flags.contains('-') {
            text += &" ".repeat(padding);
        } else if self.flags.contains('0') {
            let after_sign = usize::from(text.starts_with(['-', '+']));
            text.insert_str(after_sign, &"0".repeat(padding));
        } else {
            text.insert_str(0, &" ".repeat(padding));
        }
        if self.conversion.is_uppercase() { text.to_uppercase() } else { text }
    }
}

fn group_thousands(number: &mut String) {
    let start = usize::from(number.starts_with('-'));
    // In a dry run the text may stand for an unknown value, and then has no digits to group.
    let end = start + number[start..].bytes().take_while(u8::is_ascii_digit).count();
    for at in (start + 1..end).rev() {
        if (end - at).is_multiple_of(3) {
            number.insert(at, ',');
        }
    }
}

pub fn format(vm: &mut Vm, template: &str, args: &[Value]) -> Result<String> {
    // A single array is the list of arguments, as with any varargs method.
    let args = match args {
        [Value::List(list)] if list.is_array() => list.to_vec(),
        _ => args.to_vec(),
    };
    let mut in_order = args.iter();
    let mut out = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        let (specifier, after) = Specifier::parse(after)?;
        rest = after;
        match specifier.conversion {
            '%' => out.push('%'),
            'n' => out.push('\n'),
            _ => {
                let arg = match specifier.position {
                    Some(position) => position.checked_sub(1).and_then(|index| args.get(index)),
                    None => in_order.next(),
                };
                let arg = arg.ok_or_else(|| specifier.bad_argument())?;
                out += &specifier.lay_out(specifier.convert(vm, arg)?);
                vm.reserve_text(out.len())?;
            }
        }
    }
    Ok(out + rest)
}
