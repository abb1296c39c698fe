//! The YAML tree, template expansion and the schema. A NUL ends the pipeline and starts the template `t.yml`.

#![no_main]

use pipewright_azure_language::{CompileMode, Input, compile, yaml};
use pipewright_source::{Diagnostics, MemoryLoader, SourceFile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (root, template) = text.split_once('\0').unwrap_or((text, ""));
    let loader = MemoryLoader::new([("p.yml", root), ("t.yml", template)]);
    let mode = if text.len().is_multiple_of(2) { CompileMode::Run } else { CompileMode::Check };
    let (pipeline, diagnostics) =
        compile(&Input { file: "p.yml", loader: &loader, mode, parameters: Vec::new(), variables: Vec::new() });
    assert!(pipeline.is_some() || diagnostics.has_errors(), "neither a pipeline nor an error");
    for diagnostic in diagnostics.iter().take(3) {
        diagnostic.render(false);
    }
    if let Some(pipeline) = pipeline.filter(|_| !diagnostics.has_errors()) {
        let written = yaml::write(&pipeline.document);
        let read = yaml::read(&SourceFile::new("expanded.yml", written.as_str()), &mut Diagnostics::default());
        assert_eq!(read.map(|root| yaml::write(&root)), Some(written), "the expanded pipeline reads back differently");
    }
});
