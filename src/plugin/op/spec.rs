//! Reads the specs of attributes (`T: {float, int32} = DT_FLOAT`) and of arguments
//! (`values: N * T`).
//!
//! A signature lives until the process ends, so its parts are leaked.

use ff_framework::{ArgDef, ArgType, AttrDef, AttrKind, AttrValue, Literal, wire};
use ff_tensor::{DType, Result, invalid, require};

/// What is left of a spec. It never starts with white space.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn advance(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(len);
        self.0 = rest.trim_start();
        taken
    }

    fn accept(&mut self, token: &str) -> bool {
        self.0.starts_with(token).then(|| self.advance(token.len())).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        require!(self.accept(token), "Expected '{token}' at '{}'", self.0)
    }

    fn take_while(&mut self, is_part: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.0.find(|each| !is_part(each)).unwrap_or(self.0.len()))
    }

    fn word(&mut self) -> Result<&'a str> {
        require!(
            self.0.starts_with(|first: char| first.is_ascii_alphabetic()),
            "Expected a name at '{}'",
            self.0
        )?;
        Ok(self.take_while(|each| each.is_ascii_alphanumeric() || each == '_'))
    }

    /// Takes `name(`, if that comes next.
    fn accept_opening(&mut self, name: &str) -> bool {
        let mut ahead = Scanner(self.0);
        (ahead.accept(name) && ahead.accept("(")).then(|| *self = ahead).is_some()
    }

    fn quoted(&mut self) -> Result<&'static str> {
        let quote = self.0.bytes().next().filter(|first| b"'\"".contains(first));
        let mut is_escaped = false;
        let end = self.0.bytes().skip(1).position(|byte| {
            let is_end = !is_escaped && Some(byte) == quote;
            is_escaped = !is_escaped && byte == b'\\';
            is_end
        });
        let end = end.ok_or_else(|| invalid!("Trouble parsing allowed string at '{}'", self.0))?;
        let literal = self.advance(end + 2);
        let text =
            ff_framework::FromAttr::from_attr(&parse_value(AttrKind::String, false, literal)?);
        text.map(|text: String| leak(&text))
            .ok_or_else(|| invalid!("the allowed string {literal} is not UTF-8"))
    }

    /// Calls `item` for each in a list that ends with `}`, perhaps after a comma.
    fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            item(self)?;
            if !self.accept(",") || self.0.starts_with('}') {
                return self.expect("}");
            }
        }
    }

    fn finish(&self) -> Result<()> {
        require!(self.0.is_empty(), "Extra '{}' unparsed at the end", self.0)
    }
}

pub fn leak(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn data_type(name: &str) -> Option<DType> {
    match name {
        "float16" => Some(DType::F16),
        "float32" => Some(DType::F32),
        "float64" => Some(DType::F64),
        _ => DType::ALL[1..].iter().copied().find(|dtype| dtype.name() == name),
    }
}

/// The members of a named set of types, in TensorFlow's order.
fn type_family(name: &str) -> Option<&'static [DType]> {
    use DType::*;
    Some(match name {
        "numbertype" | "numerictype" => &[
            F32, F64, I32, U8, I16, I8, C64, I64, QI8, QU8, QI32, BF16, QI16, QU16, U16, C128, F16,
            U32, U64,
        ],
        "realnumbertype" | "realnumerictype" => {
            &[F32, F64, I32, U8, I16, I8, I64, BF16, U16, F16, U32, U64]
        }
        "quantizedtype" => &[QI8, QU8, QI32, QI16, QU16],
        _ => return None,
    })
}

/// Each kind, with the field of an `AttrValue` message that holds it.
const KINDS: [(AttrKind, &str); 8] = [
    (AttrKind::String, "s"),
    (AttrKind::Int, "i"),
    (AttrKind::Float, "f"),
    (AttrKind::Bool, "b"),
    (AttrKind::Type, "type"),
    (AttrKind::Shape, "shape"),
    (AttrKind::Tensor, "tensor"),
    (AttrKind::Func, "func"),
];

/// A value in protobuf's text format. A list is in brackets.
fn parse_value(kind: AttrKind, is_list: bool, text: &str) -> Result<AttrValue> {
    require!(is_list == text.starts_with('['), "Could not parse default value '{text}'")?;
    let field = KINDS.iter().find(|(own, _)| *own == kind).map_or("", |(_, field)| field);
    let message =
        if is_list { format!("list {{ {field}: {text} }}") } else { format!("{field}: {text}") };
    let value = ff_proto::parse_text(&message);
    wire::attr_from_proto(
        &value.map_err(|error| invalid!("Could not parse default value '{text}': {error}"))?,
    )
}

/// Reads the kind of an attribute or of its items, with the values that are allowed.
fn parse_kind(scanner: &mut Scanner, attr: &mut AttrDef) -> Result<()> {
    if !scanner.accept("{") {
        let name = scanner.word()?;
        let kind = KINDS.iter().map(|&(kind, _)| kind).find(|kind| kind.spelling(false) == name);
        attr.allowed_types = type_family(name).unwrap_or_default();
        let kind = kind.or(type_family(name).map(|_| AttrKind::Type));
        attr.kind = kind.ok_or_else(|| invalid!("Trouble parsing type string at '{name}'"))?;
    } else if scanner.0.starts_with(['\'', '"']) {
        let mut strings = Vec::new();
        scanner.items(|scanner| scanner.quoted().map(|text| strings.push(text)))?;
        (attr.kind, attr.allowed_strings) = (AttrKind::String, strings.leak());
    } else {
        let mut types = Vec::new();
        scanner.items(|scanner| {
            let name = scanner.word()?;
            let named =
                type_family(name).map(<[_]>::to_vec).or(data_type(name).map(|dtype| vec![dtype]));
            named
                .map(|named| types.extend(named))
                .ok_or_else(|| invalid!("Unrecognized type string '{name}'"))
        })?;
        (attr.kind, attr.allowed_types) = (AttrKind::Type, types.leak());
    }
    Ok(())
}

pub fn parse_attr(spec: &str) -> Result<AttrDef> {
    let scanner = &mut Scanner(spec);
    let name = leak(scanner.word()?);
    require!(data_type(name).is_none(), "Attr can't have name {name} that matches a data type")?;
    scanner.expect(":")?;
    let kind = AttrKind::Type;
    let is_list = scanner.accept_opening("list");
    let mut attr = AttrDef {
        name,
        kind,
        is_list,
        default: None,
        minimum: None,
        allowed_types: &[],
        allowed_strings: &[],
        is_recent: false,
    };
    parse_kind(scanner, &mut attr)?;
    if is_list {
        scanner.expect(")")?;
    }
    if (is_list || attr.kind == AttrKind::Int) && scanner.accept(">=") {
        let digits = scanner.take_while(|each| each.is_ascii_digit() || each == '-');
        let least = digits
            .parse()
            .map_err(|_| invalid!("Could not parse integer lower limit after '>='"))?;
        require!(
            !is_list || least >= 0,
            "Attr '{name}' with list type must have a non-negative minimum, not {least}"
        )?;
        attr.minimum = Some(least);
    }
    if scanner.accept("=") {
        let value = parse_value(attr.kind, is_list, scanner.advance(scanner.0.len()))?;
        attr.default = Some(Box::leak(Box::new(Literal::Parsed(Box::leak(Box::new(value))))));
    }
    scanner.finish().map(|()| attr)
}

/// An attribute that gives the length of the argument gets a minimum of 1, unless it has one.
pub fn parse_arg(spec: &str, attrs: &mut [AttrDef]) -> Result<ArgDef> {
    let scanner = &mut Scanner(spec);
    let name = leak(scanner.word()?);
    require!(
        !name.contains(|each: char| each.is_ascii_uppercase()),
        "the name '{name}' must be in lower case"
    )?;
    scanner.expect(":")?;
    let is_ref = scanner.accept_opening("Ref");
    let first = scanner.word()?;
    let (number, element) =
        if scanner.accept("*") { (Some(first), scanner.word()?) } else { (None, first) };
    if is_ref {
        scanner.expect(")")?;
    }
    scanner.finish()?;

    let number_attr = number.map(|number| length_attr(find(attrs, number)?)).transpose()?;
    let dtype = match data_type(element) {
        Some(dtype) => ArgType::Fixed(dtype),
        None => type_attr(find(attrs, element)?, number.is_some())?,
    };
    Ok(ArgDef { name, dtype, number_attr, is_ref })
}

fn find<'a>(attrs: &'a mut [AttrDef], name: &str) -> Result<&'a mut AttrDef> {
    attrs
        .iter_mut()
        .find(|attr| attr.name == name)
        .ok_or_else(|| invalid!("Reference to unknown attr '{name}'"))
}

fn length_attr(attr: &mut AttrDef) -> Result<&'static str> {
    let name = attr.name;
    require!(
        attr.kind == AttrKind::Int && !attr.is_list,
        "Attr '{name}' used as length is not an int"
    )?;
    require!(
        *attr.minimum.get_or_insert(1) >= 0,
        "Attr '{name}' used as length must have minimum >= 0"
    )
    .map(|()| name)
}

fn type_attr(attr: &mut AttrDef, is_repeated: bool) -> Result<ArgType> {
    let name = attr.name;
    require!(
        attr.kind == AttrKind::Type,
        "Reference to attr '{name}' that isn't type or list(type)"
    )?;
    if !attr.is_list {
        return Ok(ArgType::Attr(name));
    }
    require!(!is_repeated, "Attr '{name}' is a list of types, which cannot be repeated")?;
    attr.minimum.get_or_insert(1);
    Ok(ArgType::ListAttr(name))
}
