//! Each slip of the keyboard is reported at its own line.

use proptest::prelude::*;

use crate::{errors, place, valid};

/// The words between `«` and `»` are the ones to misspell.
const FILES: [(&str, &str); 3] = [
    (
        "pipeline.yml",
        "«trigger»:
  «branches»:
    «include»: [main]
parameters:
- name: flavours
  «type»: «object»
  default: [plain, static]
stages:
- «stage»: Compile
  «jobs»:
  - ${{ each flavour in «parameters».«flavours» }}:
    - template: ci/«library».yml
      «parameters»:
        «flavour»: ${{ «lower»(«flavour») }}
  - job: Package
    «dependsOn»: «Library_static»
    «condition»: «succeededOrFailed»()
    «strategy»:
      «matrix»:
        small: {level: 1}
    «steps»:
    - «task»: ArchiveFiles@2
      «inputs»: {archiveType: tar}
- stage: Publish
  dependsOn: «Compile»
  condition: «startsWith»(«variables»['Build.SourceBranch'], 'refs/tags/')
  jobs:
  - «deployment»: Upload
    environment: mirror
    strategy:
      «runOnce»:
        «deploy»:
          steps:
          - «template»: ci/«announce».yml
",
    ),
    (
        "ci/library.yml",
        "parameters:
- name: flavour
  «default»: plain
«jobs»:
- job: Library_${{ parameters.flavour }}
  «timeoutInMinutes»: 5
  steps:
  - script: |
      make clean
      make ${{ «coalesce»(parameters.«flavour», 'all') }}
    «workingDirectory»: source
",
    ),
    ("ci/announce.yml", "steps:\n- «bash»: echo done\n  «displayName»: Announce\n"),
];

fn unmarked(text: &str) -> String {
    text.replace(['«', '»'], "")
}

fn misspell(word: &str, at: usize, slip: u8) -> String {
    let mut letters = word.as_bytes().to_vec();
    let at = 1 + at % (word.len() - 2);
    match slip {
        0 => {
            letters.remove(at);
        }
        1 if letters[at] != letters[at + 1] => letters.swap(at, at + 1),
        _ => letters.insert(at, letters[at]),
    }
    String::from_utf8_lossy(&letters).into()
}

#[test]
fn the_pipeline_is_valid_before_it_is_misspelt() {
    let texts = FILES.map(|(_, text)| unmarked(text));
    let files: Vec<_> = FILES.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_str())).collect();
    assert_eq!(valid(&files).stages[0].jobs.len(), 3);
}

proptest! {
    #![proptest_config(crate::properties::seeded(8))]

    #[test]
    fn every_misspelt_word_is_caught_at_its_line(at in 0..100_usize, slip in 0..3_u8) {
        for (target, (name, text)) in FILES.iter().enumerate() {
            for (start, _) in text.match_indices('«') {
                let (word, after) = text[start + '«'.len_utf8()..].split_once('»').unwrap();
                let mut texts = FILES.map(|(_, text)| unmarked(text));
                let wrong = misspell(word, at, slip);
                texts[target] = unmarked(&format!("{}{wrong}{after}", &text[..start]));
                let files: Vec<_> = FILES.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_str())).collect();
                let found = errors(&files);
let line = format!("{name}:{}", text[..start].matches('\n').count() + 1);
                let suggests = |help: &str| help.starts_with("did you mean") && help.contains(word);
                let caught = found.iter().any(|it| place(it) == line && it.help.as_deref().is_some_and(suggests));
                prop_assert!(caught, "`{wrong}` at {line}: {found:#?}");
            }
        }
    }
}

#[test]
fn unrelated_mistakes_are_all_found_in_one_pass() {
    let text = "
jobs:
- job: A
  dependsOn: B
  pol: big
  steps:
  - bash: ${{ uper('x') }}
  - template: absent.yml
- job: B
  dependsOn: A
- job: b";
    let mut lines: Vec<_> = errors(&[("p.yml", text)]).iter().map(place).collect();
    lines.sort();
    assert_eq!(lines, ["p.yml:10", "p.yml:11", "p.yml:5", "p.yml:7", "p.yml:8"]);
}

#[test]
fn what_a_copy_from_a_web_page_leaves_behind_is_named() {
    for (text, cause) in [
        ("```yaml\nsteps:\n- bash: x\n```\n", "Markdown fence"),
        ("steps:\n- bash: x\n  name:\u{a0}y\n  enabled: true\n", "no-break space"),
        ("steps:\n- bash: x\n\tname: y\n", "not tabs"),
    ] {
        let found = errors(&[("p.yml", text)]);
        assert!(found[0].help.as_ref().is_some_and(|help| help.contains(cause)), "{found:?}");
    }
}
