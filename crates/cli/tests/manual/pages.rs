//! The manual, taken apart.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub blocks: Vec<Block>,
    pub inline_code: Vec<String>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

/// A block of code, which opens with its language and perhaps the name of the file that it shows.
pub struct Block {
    /// `PAGE:LINE`
    pub place: String,
    pub language: String,
    pub file: Option<String>,
    pub text: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn all() -> Vec<Page> {
    let names = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
    paths.chain(["README.md".into()]).map(|path| read(&path)).collect()
}

pub fn read(path: &str) -> Page {
    let markdown = std::fs::read_to_string(repository().join(path)).unwrap();
    let mut page = Page { path: path.into(), ..Page::default() };
    // Since the last heading or block of code began.
    let mut text = String::new();
    for (event, range) in Parser::new_ext(&markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
            Event::Start(Tag::CodeBlock(kind)) => {
                let opening = if let CodeBlockKind::Fenced(opening) = &kind { opening } else { "" };
                let mut words = opening.split_whitespace().map(String::from);
                let place = format!("{path}:{}", markdown[..range.start].matches('\n').count() + 1);
                let language = words.next().unwrap_or_default();
                let file = words.next();
                page.blocks.push(Block { place, language, file, text: String::new() });
                text.clear();
            }
            Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = text.clone(),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.to_string())
            }
            Event::Text(more) => text += &more,
            Event::Code(code) => {
                text += &code;
                page.inline_code.push(code.to_string());
            }
            _ => {}
        }
    }
    page
}
