//! Hosted images and tasks that Microsoft has withdrawn or deprecated.

use pipewright_azure_language::{Job, Legs, Text};
use pipewright_source::Diagnostic;

/// In lower case, with `-` for a space.
const IMAGES: [(&str, &[&str]); 3] = [
    ("ubuntu-latest", &["ubuntu-16.04", "ubuntu-18.04", "ubuntu-20.04", "hosted-linux-preview", "hosted-ubuntu-1604"]),
    (
        "windows-latest",
        &["vs2015-win2012r2", "vs2017-win2016", "win1803", "windows-2016", "windows-2019", "hosted-vs2017"],
    ),
    (
        "macOS-latest",
        &[
            "macos-10.13",
            "macos-10.14",
            "macos-10.15",
            "macos-11",
            "macos-12",
            "macos-13",
            "hosted-macos-preview",
            "hosted-macos",
        ],
    ),
];

const TASKS: [(&str, &str); 12] = [
    ("CondaEnvironment@0", "conda in a script"),
    ("CondaEnvironment@1", "conda in a script"),
    ("CopyPublishBuildArtifacts@1", "CopyFiles@2 and PublishBuildArtifacts@1"),
    ("DotNetCoreInstaller@0", "UseDotNet@2"),
    ("DotNetCoreInstaller@1", "UseDotNet@2"),
    ("DownloadPipelineArtifact@0", "DownloadPipelineArtifact@2"),
    ("DownloadPipelineArtifact@1", "DownloadPipelineArtifact@2"),
    ("NuGetAuthenticate@0", "NuGetAuthenticate@1"),
    ("NuGetInstaller@0", "NuGetCommand@2"),
    ("NuGetRestore@1", "NuGetCommand@2"),
    ("PublishCodeCoverageResults@1", "PublishCodeCoverageResults@2"),
    ("PublishPipelineArtifact@0", "PublishPipelineArtifact@1"),
];

/// The job's own image, and those that its matrix gives to the variable that names it.
pub fn images(job: &Job) -> Vec<Diagnostic> {
    let Some(image) = job.pool.image.as_ref().or(job.pool.name.as_ref()) else { return Vec::new() };
    let legs = if let Legs::Matrix(legs) = &job.legs { &legs[..] } else { &[] };
    let written = image.text.to_lowercase();
    let values = legs.iter().flat_map(|(_, values)| values).filter(|(name, _)| written.contains(&name.to_lowercase()));
    let warn = |text: &Text| {
        let name = text.to_lowercase().replace(' ', "-");
        let (successor, _) = IMAGES.iter().find(|(_, retired)| retired.contains(&name.as_str()))?;
        let warning = Diagnostic::warning("retired-image", format!("Azure no longer offers `{}`", &**text));
        Some(warning.at(&text.span).help(format!("use `vmImage: {successor}`")))
    };
    values.map(|(_, value)| &value.text).chain([&image.text]).filter_map(warn).collect()
}

pub fn task(uses: &Text) -> Option<Diagnostic> {
    let (name, successor) =
        TASKS.iter().find(|(name, _)| uses.split('.').next().is_some_and(|it| it.eq_ignore_ascii_case(name)))?;
    Some(
        Diagnostic::warning("retired-task", format!("{name} is deprecated"))
            .at(&uses.span)
            .help(format!("use {successor}")),
    )
}
