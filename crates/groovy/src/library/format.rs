//! `String.format`.

use bigdecimal::RoundingMode;

use crate::{Result, Thrown, Value, Vm};

const MAX_WIDTH: usize = 100_000;

fn grouped(number: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    let (mut out, end) = (number.to_string(), number.find('.').unwrap_or(number.len()));
    (start + 1..end).rev().filter(|at| (end - at) % 3 == 0).for_each(|at| out.insert(at, ','));
    out
}

pub fn format(vm: &mut Vm, template: &str, args: &[Value]) -> Result<String> {
    let spread = if let [Value::List(list)] = args
        && list.element.is_some()
    {
        list.to_vec()
    } else {
        args.to_vec()
    };
    let (mut out, mut rest, mut next) = (String::new(), template, 0..);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        let end = after
            .find(|c: char| c.is_ascii_alphabetic() || c == '%')
            .ok_or_else(|| Thrown::new("IllegalFormatException", "a format ends in `%`"))?;
        let (spec, conversion) = (&after[..end], char::from(after.as_bytes()[end]));
        let bad = || Thrown::new("IllegalFormatException", format!("%{spec}{conversion} does not suit its argument"));
        rest = &after[end + 1..];
        let (place, spec) =
            spec.split_once('$').map_or((None, spec), |(place, spec)| (place.parse::<usize>().ok(), spec));
        let (flags, size) = spec.split_at(spec.find(|c| !"-+0, #".contains(c)).unwrap_or(spec.len()));
        let (width, precision) =
            size.split_once('.').map_or((size, None), |(width, places)| (width, places.parse::<usize>().ok()));
        let width = width.parse().unwrap_or(0);
        if width.max(precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(Thrown::too_large(MAX_WIDTH, "characters in a formatted field"));
        }
        if matches!(conversion, '%' | 'n') {
            out.push(if conversion == 'n' { '\n' } else { '%' });
            continue;
        }
        let arg = place
            .map_or_else(|| next.next(), |place| place.checked_sub(1))
            .and_then(|index| spread.get(index))
            .ok_or_else(bad)?;
        let mut text = match conversion.to_ascii_lowercase() {
            'b' => (!matches!(arg, Value::Null | Value::Bool(false))).to_string(),
            _ if arg.is_null() || vm.is_unknown(arg) => vm.text(arg)?,
            's' => vm.text(arg)?.chars().take(precision.unwrap_or(usize::MAX)).collect(),
            'c' => arg
                .as_int()
                .and_then(|code| char::from_u32(code as u32))
                .map_or_else(|| vm.text(arg), |c| Ok(c.into()))?,
            'd' if arg.is_integer() => vm.text(arg)?,
            'x' | 'o' if arg.is_integer() => {
                let unsigned = match arg {
                    Value::Int(number) => (*number as u32).into(),
                    Value::Long(number) => (*number as u64).into(),
                    _ => arg.to_big(),
                };
                unsigned.to_str_radix(if conversion == 'o' { 8 } else { 16 })
            }
            'f' if arg.is_number() && !arg.is_integer() => {
                arg.to_decimal().with_scale_round(precision.unwrap_or(6) as i64, RoundingMode::HalfUp).to_plain_string()
            }
            'd' | 'x' | 'o' | 'f' => return Err(bad()),
            _ => vm.gap(&format!("the format %{conversion}")).and_then(|it| vm.text(&it))?,
        };
        if flags.contains(',') {
            text = grouped(&text);
        }
        if flags.contains('+') && !text.starts_with('-') {
            text.insert(0, '+');
        }
        let missing = width.saturating_sub(text.chars().count());
        match (flags.contains('-'), flags.contains('0')) {
            (true, _) => text += &" ".repeat(missing),
            (_, true) => text.insert_str(usize::from(text.starts_with(['-', '+'])), &"0".repeat(missing)),
            _ => text.insert_str(0, &" ".repeat(missing)),
        }
        out += &if conversion.is_uppercase() { text.to_uppercase() } else { text };
        vm.room_for_text(out.len())?;
    }
    Ok(out + rest)
}
