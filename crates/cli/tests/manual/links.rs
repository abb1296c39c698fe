use std::path::Path;

use crate::pages::{self, repository};

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    for page in pages::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone().into() } else { Path::new(&page.path).with_file_name(file) };
            assert!(repository().join(&target).exists(), "{}: there is no {link}", page.path);
            let has_heading = || pages::read(target.to_str().unwrap()).headings.iter().any(|it| anchor(it) == wanted);
            assert!(wanted.is_empty() || has_heading(), "{}: {link} names no heading", page.path);
        }
    }
}

#[test]
fn the_readme_leads_to_every_page() {
    let links = pages::read("README.md").links;
    for page in pages::all().iter().filter(|page| page.path != "README.md") {
        assert!(links.contains(&page.path), "README.md has no link to {}", page.path);
    }
}
