//! Tasks that are written down and never carried out.

use crate::Task;

/// It acts on somebody's service, with credentials that only Azure DevOps has.
const fn sends(name: &'static str) -> Task {
    Task::new(name, &[], |_| Ok(()))
        .described("Recorded: it acts on a service.")
        .recorded_when(|_, _| Some("it acts on a service".into()))
}

/// It exists only inside Microsoft.
const fn internal(name: &'static str) -> Task {
    Task::new(name, &[], |_| Ok(()))
        .described("Recorded: it exists only inside Microsoft.")
        .recorded_when(|_, _| Some("it exists only inside Microsoft".into()))
}

pub const TASKS: &[Task] = &[
    sends("AzureAppServiceManage"),
    sends("AzureAppServiceSettings"),
    sends("AzureContainerApps"),
    sends("AzureFileCopy"),
    sends("AzureFunction"),
    sends("AzureFunctionApp"),
    sends("AzureFunctionAppContainer"),
    sends("AzurePowerShell"),
    sends("AzureResourceGroupDeployment"),
    sends("AzureResourceManagerTemplateDeployment"),
    sends("AzureRmWebAppDeployment"),
    sends("AzureStaticWebApp"),
    sends("AzureWebApp"),
    sends("AzureWebAppContainer"),
    sends("BuildQualityChecks"),
    sends("CopyFilesOverSSH"),
    sends("FtpUpload"),
    sends("GitHubComment"),
    sends("HelmDeploy"),
    sends("InvokeRESTAPI"),
    sends("Kubernetes"),
    sends("KubernetesManifest"),
    sends("MLPublishedPipelineRestAPITask"),
    sends("PublishSymbols"),
    sends("PublishToAzureServiceBus"),
    sends("SonarCloudAnalyze"),
    sends("SonarCloudPrepare"),
    sends("SonarCloudPublish"),
    sends("SonarQubeAnalyze"),
    sends("SonarQubePrepare"),
    sends("SonarQubePublish"),
    sends("SqlAzureDacpacDeployment"),
    sends("SSH"),
    sends("tagBuildOrRelease"),
    sends("TriggerBuild"),
    sends("UniversalPackages"),
    internal("AntiMalware"),
    internal("APIScan"),
    internal("AutoApplicability"),
    internal("BinSkim"),
    internal("CodeQL3000Finalize"),
    internal("CodeQL3000Init"),
    internal("CodesignValidation"),
    internal("ComponentGovernanceComponentDetection"),
    internal("CredScan"),
    internal("EsrpCodeSigning"),
    internal("EsrpRelease"),
    internal("imagebuildinfo"),
    internal("ManifestGeneratorTask"),
    internal("MicroBuildCleanup"),
    internal("MicroBuildSigningPlugin"),
    internal("MicroBuildSigningPluginPreview"),
    internal("OneLocBuild"),
    internal("PoliCheck"),
    internal("PostAnalysis"),
    internal("PublishSecurityAnalysisLogs"),
    internal("RichCodeNavIndexer"),
    internal("SdtReport"),
    internal("TSAUpload"),
    internal("VulnerabilityAssessment"),
];
