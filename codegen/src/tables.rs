//! The static tables of files, enums, messages and fields.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use prost_types::FieldDescriptorProto;
use prost_types::field_descriptor_proto::Type;

use crate::model::{Schema, by_number, type_name};
use crate::structs::Paths;
use crate::{NOTICE, Output, RUST_FOLDER};

pub fn static_name(full_name: &str) -> String {
    full_name.replace('.', "__")
}

pub fn generate(schema: &Schema, paths: &Paths, output: &mut Output) -> Result<()> {
    let mut code = format!("// {NOTICE}\npub static FILES: [FileInfo; {}] = [\n", schema.files.len());
    for file in &schema.files {
        let (name, package, module) = (file.proto.name(), file.proto.package(), &file.module);
        writeln!(code, "    FileInfo {{ name: {name:?}, package: {package:?}, module: {module:?} }},")?;
    }
    code.push_str("];\n");
    write_list(&mut code, "ENUMS: [&EnumInfo", schema.enums.keys())?;
    write_list(&mut code, "MESSAGES: [&MessageInfo", schema.messages.keys())?;
    for (name, declared) in &schema.enums {
        let (file, closed) = (declared.file, !schema.is_proto3(declared.file));
        let values: Vec<_> =
            declared.proto.value.iter().map(|value| (value.name(), value.number())).collect();
        writeln!(code, "pub static {}: EnumInfo = EnumInfo {{", static_name(name))?;
        writeln!(code, "    full_name: {name:?}, file: {file}, closed: {closed}, values: &{values:?},\n}};")?;
    }
    for (id, name) in schema.messages.keys().enumerate() {
        write_message(&mut code, schema, &paths[name], id, name)?;
    }
    output.insert(format!("{RUST_FOLDER}/tables.rs"), code);
    Ok(())
}

fn write_list<'a>(
    code: &mut String,
    head: &str,
    names: impl ExactSizeIterator<Item = &'a String>,
) -> Result<()> {
    writeln!(code, "pub static {head}; {}] = [", names.len())?;
    for name in names {
        writeln!(code, "    &{},", static_name(name))?;
    }
    Ok(writeln!(code, "];")?)
}

fn write_message(code: &mut String, schema: &Schema, path: &str, id: usize, name: &str) -> Result<()> {
    let (message, file) = (schema.messages[name].proto, schema.messages[name].file);
    let fields = by_number(message);
    writeln!(code, "pub static {}: MessageInfo = MessageInfo::new::<{path}>(", static_name(name))?;
    writeln!(code, "    {name:?}, ({id}, {file}),\n    &[")?;
    for (slot, (index, field)) in fields.iter().enumerate() {
        let names = [field.name(), &field.json_name.clone().unwrap_or_else(|| json_name(field.name()))];
        let kind = match field.r#type() {
            Type::String if !schema.is_proto3(file) => "LaxString".to_owned(),
            named @ (Type::Message | Type::Enum) => format!("{named:?}(&{})", static_name(type_name(field))),
            scalar => format!("{scalar:?}"),
        };
        let (position, shape) = ((field.number(), slot, index), schema.shape(file, field));
        write!(code, "        FieldInfo::new({names:?}, {position:?}, Shape::{shape:?}, Kind::{kind})")?;
        if let Some(oneof) = field.oneof_index {
            write!(code, ".in_oneof({oneof})")?;
        }
        if field.default_value.is_some() {
            let preset =
                preset(schema, field).with_context(|| format!("the default of {name}.{}", field.name()))?;
            write!(code, ".preset(Preset::{preset})")?;
        }
        code.push_str(",\n");
    }
    code.push_str("    ],\n    &[");
    for (index, oneof) in (0..).zip(&message.oneof_decl) {
        let slots: Vec<_> =
            (0..fields.len()).filter(|&slot| fields[slot].1.oneof_index == Some(index)).collect();
        write!(code, "OneofInfo {{ name: {:?}, slots: &{slots:?} }},", oneof.name())?;
    }
    Ok(writeln!(code, "],\n);")?)
}

fn json_name(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    let rest = words.filter_map(|word| word.split_at_checked(1));
    rest.fold(first, |name, (initial, tail)| name + &initial.to_ascii_uppercase() + tail)
}

fn preset(schema: &Schema, field: &FieldDescriptorProto) -> Result<String> {
    let text = field.default_value();
    Ok(match field.r#type() {
        Type::Bool => format!("Bool({})", text.parse::<bool>()?),
        Type::Float => format!("Float(f32::from_bits({:#x}))", text.parse::<f32>()?.to_bits()),
        Type::Double => format!("Double(f64::from_bits({:#x}))", text.parse::<f64>()?.to_bits()),
        Type::Uint32 | Type::Uint64 | Type::Fixed32 | Type::Fixed64 => {
            format!("Uint({})", text.parse::<u64>()?)
        }
        Type::String | Type::Bytes => {
            ensure!(field.r#type() == Type::String || !text.contains('\\'), "escapes are not supported");
            format!("Bytes({text:?}.as_bytes())")
        }
        Type::Enum => {
            let value = schema.enums[type_name(field)].proto.value.iter().find(|value| value.name() == text);
            format!("Int({})", value.context("the enum has no such value")?.number())
        }
        _ => format!("Int({})", text.parse::<i64>()?),
    })
}
