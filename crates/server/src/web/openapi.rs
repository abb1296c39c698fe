//! The OpenAPI document.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::HttpCall;
use super::api::{OPERATIONS, Operation};
use crate::Result;

const SCHEMAS: &str = include_str!("../../assets/schemas.json");
const NUMBERS: [&str; 6] = ["run", "node", "approval", "before", "offset", "limit"];

pub fn document(call: &HttpCall) -> Result<Response> {
    let mut paths = json!({});
    for operation in OPERATIONS {
        paths[operation.path.replace('*', "")][operation.method] = describe(operation);
    }
    let paging = "A list has `items` and `next`. To get the next page, pass `next` as `before` for runs, and otherwise as `offset`.";
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "pipewright", "version": env!("CARGO_PKG_VERSION"), "description": paging},
        "servers": [{"url": call.server.url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": serde_json::from_str::<Value>(SCHEMAS)?,
        },
    });
    Ok(Json(document).into_response())
}

fn content(schema: &str) -> Value {
    let kind = if schema == "Bytes" { "application/octet-stream" } else { "application/json" };
    json!({kind: {"schema": {"$ref": format!("#/components/schemas/{schema}")}}})
}

fn describe(operation: &Operation) -> Value {
    let parameter = |place: &str, name: &str| {
        let kind = if NUMBERS.contains(&name) { "integer" } else { "string" };
        json!({"name": name, "in": place, "required": place == "path", "schema": {"type": kind}})
    };
    let in_path = operation.path.split('/').filter(|part| part.starts_with('{'));
    let in_path = in_path.map(|part| parameter("path", part.trim_matches(['{', '*', '}'])));
    let (status, schema) = (operation.gives.0.to_string(), operation.gives.1);
    let mut described = json!({
        "summary": operation.summary,
        "description": format!("Needs the role `{}`.", operation.role.word()),
        "parameters": in_path.chain(operation.query.iter().map(|name| parameter("query", name))).collect::<Value>(),
        "responses": {&status: {"description": "Done"}, "default": {"description": "Refused", "content": content("Error")}},
    });
    schema.inspect(|schema| described["responses"][&status]["content"] = content(schema));
    operation.takes.inspect(|schema| described["requestBody"] = json!({"content": content(schema)}));
    described
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_schema_that_is_named_exists_and_a_definition_has_all_its_fields() {
        let schemas: Value = serde_json::from_str(SCHEMAS).unwrap();
        for name in OPERATIONS.iter().flat_map(|it| [it.takes, it.gives.1]).flatten() {
            assert!(schemas[name].is_object(), "{name}");
        }
        for field in json!(crate::Definition::default()).as_object().unwrap().keys() {
            assert!(schemas["Definition"]["properties"][field].is_object(), "{field}");
        }
    }
}
