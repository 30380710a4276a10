//! The message types that the library knows by itself, read from the schemas that it is built from.

use std::sync::{Arc, LazyLock};

use super::field::{FieldDef, Presence, Schema, Type};

/// All are proto3, and in the package `tensorflow`.
const SCHEMAS: &[&str] = &[
    include_str!("example.proto"),
    include_str!("../../../../proto/proto/checkpoint.proto"),
    include_str!("../../../../proto/proto/config.proto"),
    include_str!("../../../../proto/proto/graph.proto"),
    include_str!("../../../../proto/proto/registry.proto"),
    include_str!("../../../../proto/proto/saved_model.proto"),
    include_str!("../../../../proto/proto/tensor.proto"),
];

/// The words of each statement or opening of a block, and the mark that ends it.
fn statements() -> Vec<(Vec<&'static str>, char)> {
    let code =
        SCHEMAS.iter().flat_map(|schema| schema.lines()).filter_map(|line| line.split("//").next());
    let mut statements = Vec::new();
    let mut words = Vec::new();
    for piece in code.flat_map(|line| line.split_inclusive([';', '{', '}'])) {
        words.extend(
            piece
                .split([' ', '=', '<', '>', ',', ';', '{', '}', '\r'])
                .filter(|word| !word.is_empty()),
        );
        if let Some(end @ (';' | '{' | '}')) = piece.chars().last() {
            statements.push((std::mem::take(&mut words), end));
        }
    }
    statements
}

pub static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let mut schema = Schema::default();
    // Each open block's full name, and for a oneof, whose fields are those of the message around
    // it, a number.
    let mut blocks = vec![("tensorflow".to_owned(), None)];
    // Each with its message and the name of its type, which may be declared further on.
    let mut fields = Vec::new();
    for (position, (words, end)) in statements().into_iter().enumerate() {
        let (scope, oneof) = blocks.last().cloned().unwrap_or_default();
        let presence = oneof.map_or(Presence::Implicit, Presence::OneOf);
        match (end, &words[..]) {
            ('{', ["oneof", _]) => blocks.push((scope, Some(position as u64))),
            ('{', &[keyword, name]) => {
                let name = format!("{scope}.{name}");
                match keyword {
                    "enum" => _ = schema.enums.insert(name.clone(), Vec::new()),
                    _ => _ = schema.messages.insert(name.clone(), Vec::new()),
                }
                blocks.push((name, None));
            }
            ('}', _) => _ = blocks.pop(),
            (_, &[name, number]) => {
                if let Some((values, number)) =
                    schema.enums.get_mut(&scope).zip(number.parse().ok())
                {
                    values.push((name.into(), number));
                }
            }
            (_, &["map", key, value, name, number]) => {
                let entry = format!("{scope}.{name}Entry");
                schema.messages.insert(entry.clone(), Vec::new());
                for (kind, name, number) in [(key, "key", "1"), (value, "value", "2")] {
                    fields.push((
                        entry.clone(),
                        kind.into(),
                        [name, number],
                        false,
                        Presence::Optional,
                    ));
                }
                fields.push((scope, entry, [name, number], true, presence));
            }
            (_, &[label, kind, name, number]) => {
                let is_repeated = label == "repeated";
                fields.push((scope, kind.into(), [name, number], is_repeated, Presence::Optional));
            }
            (_, &[kind, name, number]) => {
                fields.push((scope, kind.to_owned(), [name, number], false, presence));
            }
            _ => {}
        }
    }
    for (message, kind, [name, number], is_repeated, presence) in fields {
        let type_name = resolve(&schema, &message, &kind);
        let other = if schema.enums.contains_key(&type_name) { "enum" } else { "message" };
        let kind = Type::named(&kind).or_else(|| Type::named(other));
        let Some((kind, number)) = kind.zip(number.parse().ok()) else { continue };
        let field = FieldDef::new(name, number, kind, is_repeated, true);
        let field = FieldDef { type_name, presence, is_text: kind.name == "string", ..field };
        schema.messages.entry(message).and_modify(|fields| fields.push(field));
    }
    Arc::new(schema.sorted())
});

/// The full name of a type that is named within `scope`. The innermost declaration counts.
fn resolve(schema: &Schema, scope: &str, name: &str) -> String {
    let scopes = std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('.')?.0));
    let is_known =
        |name: &String| schema.messages.contains_key(name) || schema.enums.contains_key(name);
    scopes.map(|scope| format!("{scope}.{name}")).find(is_known).unwrap_or_else(|| name.into())
}
