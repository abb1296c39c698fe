//! The Groovy lexer, parser and resolver. Nothing is run.

#![no_main]

use pipewright_source::SourceFile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (_, errors) = pipewright_groovy::parse(&SourceFile::new("Jenkinsfile", text));
    for error in errors.iter().take(3) {
        assert!(error.span.is_some(), "a syntax error has no place");
        error.render(false);
    }
});
