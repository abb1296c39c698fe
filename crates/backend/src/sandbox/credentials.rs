//! Where programs keep the user's credentials.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::RunContext;

const IN_HOME: &str = ".ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pypirc .pgpass \
    .my.cnf .vault-token .s3cfg .boto .password-store .pki .Xauthority .bash_history .zsh_history .mozilla \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings-security.xml \
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .cache/huggingface/token .local/share/keyrings \
    .local/share/kwalletd .local/share/pipewright";

const IN_CONFIG: &str = "gcloud gh hub glab-cli doctl hcloud op rclone sops git/credentials containers/auth.json \
    helm/registry google-chrome chromium pipewright";

/// Variables that move one of those files or folders elsewhere. Each may hold a list of paths.
const MOVED_BY: &str = "KUBECONFIG AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE \
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR DOCKER_CONFIG REGISTRY_AUTH_FILE GNUPGHOME \
    GH_CONFIG_DIR NETRC XAUTHORITY PASSWORD_STORE_DIR";

/// The most users' homes that are searched for root.
const MAX_HOMES: usize = 64;

/// The home folders to protect: the one that `HOME` names, and the one in the user database, where ssh looks. For root,
/// who can read everyone's, it includes those under `/home`.
pub fn homes(user_id: u32) -> Vec<PathBuf> {
    let users = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let listed = users.lines().filter_map(|line| {
        let fields: Vec<_> = line.split(':').collect();
        let id: u32 = fields.get(2)?.parse().ok()?;
        let home = *fields.get(5)?;
        let is_readable = id == user_id || (user_id == 0 && home.starts_with("/home/"));
        is_readable.then(|| home.into())
    });
    let all = dirs::home_dir().into_iter().chain(listed).take(MAX_HOMES);
    let mut homes: Vec<_> = all.filter_map(|home| home.canonicalize().ok()).collect();
    homes.dedup();
    homes
}

/// Every path to hide, whether it exists or not.
pub fn paths(homes: &[PathBuf], RunContext { settings, run_paths, .. }: &RunContext) -> Vec<PathBuf> {
    let inside =
        |folder: &Path, names: &str| names.split_whitespace().map(|name| folder.join(name)).collect::<Vec<_>>();
    let mut paths: Vec<_> = homes.iter().flat_map(|home| inside(home, IN_HOME)).collect();
    let configs = homes.iter().map(|home| home.join(".config")).chain(dirs::config_dir());
    paths.extend(configs.flat_map(|folder| inside(&folder, IN_CONFIG)));
    for value in MOVED_BY.split_whitespace().filter_map(env::var_os) {
        paths.extend(env::split_paths(&value).filter(|path| path.is_absolute()));
    }
    if let Some(cargo_home) = env::var_os("CARGO_HOME") {
        paths.push(Path::new(&cargo_home).join("credentials.toml"));
    }
    if let Some(data) = dirs::data_local_dir() {
        paths.push(data.join("pipewright"));
    }
    paths.extend(settings.private_files());
    paths.push(run_paths.project.join(pipewright_config::FILE_NAME));
    paths.extend(settings.site.machines.sandbox.hidden.iter().map(|path| path.to_path_buf()));
    paths
}
