//! Gives one source to a real program, to tfbake, and to the program in a closed network.

use std::collections::BTreeSet;

use super::host;
use crate::support::gateway::Gateway;
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, stack_unit};
use crate::support::server::Server;
use crate::support::{Lab, Run};

/// It notes the URL, and serves one repository. A path is none, and no host has one with a query or a `//` in its path.
const RECORDING_HELPER: &str = r#"echo "$2" >>"$HOME/asked"
case $2 in codecommit:*) ;; *[?#]* | file:* | *://*//*) exit 1 ;; *:*) ;; *) exit 1 ;; esac
GIT_ALLOW_PROTOCOL=ext exec git remote-ext "$1" "%S $HOME/../git/git.example/org/net.git""#;
/// It stands for the engine, so that Terragrunt only downloads, and it shows what that has got.
const ENGINE: &str = r#"case $1 in *version) echo Terraform v1.15.5 ;; *) cat ./*.tf ;; esac"#;

/// This is where a source stands, and who reads it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Terraform,
    Tofu,
    UnitSource,
    Stack,
}

pub struct Trial {
    pub lab: Lab,
    server: Server,
    gateway: Gateway,
    place: Place,
}

/// This is what one run has made of a source.
#[derive(Debug, PartialEq)]
pub struct Fetched {
    pub folder: &'static str,
    /// These are the URLs that git was given, and the files that the host was asked for.
    pub asked: BTreeSet<String>,
}

/// An error is what the program said.
pub type Outcome = Result<Fetched, String>;

impl Trial {
    pub fn new(place: Place) -> Self {
        Self::with_hash(place, "sha1")
    }

    /// The repository has this object format.
    pub fn with_hash(place: Place, hash: &str) -> Self {
        let lab = Lab::new();
        lab.write(&format!("../git/{NET}/README"), "");
        let init = format!("init -qb main --object-format={hash}");
        lab.run("git", &init).within(&format!("../git/{NET}")).ok();
        let files = host::files();
        lab.commit(NET, &Vec::from_iter(files.iter().map(|(name, it)| (&**name, &**it))), "v1");
        lab.in_repository(NET, "git tag release/1; git tag v1+b");
        lab.write_script("../bin/git-remote-record", RECORDING_HELPER);
        lab.write_script("../bin/show-files", ENGINE);
        lab.write("../record.gitconfig", "[url \"record::\"]\ninsteadOf =\n");
        let engine = if place == Place::Tofu { "opentofu" } else { "terraform" };
        let mut settings = format!("modules = 'bake'\nengines = ['{engine}']\n[image.tools]\n");
        let program = match place {
            Place::Terraform => "terraform",
            Place::Tofu => "tofu",
            Place::UnitSource | Place::Stack => "terragrunt",
        };
        let said = lab.run(program, "--version").ok().stdout;
        let version = said.lines().next().unwrap().rsplit([' ', 'v']).next().unwrap();
        // conda-forge's newest Terragrunt does not know its own version.
        let version = if version == "latest" { "1.0.6" } else { version };
        settings += &format!("{program} = '{version}'\n");
        lab.write("tfbake.toml", settings);
        let server = Server::with_tls(host::answer);
        Self { lab, gateway: Gateway::to(&server.host), server, place }
    }

    /// Starts anew, with a unit that has this source.
    pub fn write(&self, source: &str, version: Option<&str>) {
        let _ = self.lab.sh("rm -rf live provider-mirror tfbake.lock ../cache").attempt();
        let source = source.replace('\\', "\\\\");
        let (name, mut text) = match self.place {
            Place::Terraform | Place::Tofu => ("main.tf", calling(&source)),
            Place::UnitSource => ("terragrunt.hcl", sourcing(&source, "")),
            Place::Stack => ("terragrunt.stack.hcl", stack_unit("u", &source)),
        };
        if let Some(version) = version {
            text = text.replacen("  source", &format!("  version = \"{version}\"\n  source"), 1);
        }
        self.lab.write(&format!("live/{name}"), text);
    }

    /// Lets the run reach the host and the repository.
    pub fn connected(&self, run: Run) -> Run {
        run.env("HTTPS_PROXY", format!("http://{}", self.gateway.host))
            .env("GIT_CONFIG_GLOBAL", self.lab.path("../record.gitconfig"))
            .env("GIT_ALLOW_PROTOCOL", "record")
    }

    /// Returns the start of each connection to the host since the last call.
    pub fn take_tunnels(&self) -> Vec<String> {
        self.gateway.take_heads()
    }

    pub fn online(&self) -> Outcome {
        self.job(self.connected(self.lab.sh(self.script())))
    }

    /// It fails unless `mirror` and `check` are both green.
    pub fn bake(&self) -> Outcome {
        let said = self.connected(self.lab.tfbake("mirror live")).attempt();
        let asked = self.take_asked();
        if said.status != Some(0) {
            assert!(said.status == Some(2) && !said.stderr.contains("panick"), "{}", said.stderr);
            return Err(said.stderr);
        }
        let check = self.lab.tfbake("check live --strict").attempt();
        if check.status != Some(0) {
            return Err(check.stdout + &check.stderr);
        }
        let report = self.connected(self.lab.tfbake("scan live --json")).ok().json();
        self.take_asked();
        let providers = report["units"][0]["providers"].to_string();
        Ok(Fetched { folder: host::folder_in(&providers).ok_or("no provider")?, asked })
    }

    /// Runs the job with the mirror alone.
    pub fn closed(&self) -> Outcome {
        self.job(self.lab.in_runner(self.script()).env("GIT_ALLOW_PROTOCOL", "none"))
    }

    fn script(&self) -> &'static str {
        match self.place {
            Place::Terraform => "terraform get -no-color; cat \"$(folder_of_module)\"/*.tf",
            Place::Tofu => "tofu get -no-color; cat \"$(folder_of_module)\"/*.tf",
            Place::UnitSource => "terragrunt run -- show",
            Place::Stack => "terragrunt stack generate; cat .terragrunt-stack/u/*.tf",
        }
    }

    fn job(&self, run: Run) -> Outcome {
        self.lab.write_script(
            "../bin/folder_of_module",
            r#"grep -o '"Dir":"\.terraform[^"]*' .terraform/modules/modules.json | cut -d'"' -f4"#,
        );
        let mut run = run.env("TG_TF_PATH", "show-files").env("TG_NO_COLOR", "true").within("live");
        let said = run.attempt();
        self.lab.sh("rm -rf live/.terraform live/.terragrunt-* ../home/.cache").ok();
        let asked = self.take_asked();
        match host::folder_in(&said.stdout).filter(|_| said.status == Some(0)) {
            Some(folder) => Ok(Fetched { folder, asked }),
            None => Err(said.stderr),
        }
    }

    /// The programs differ in how they get to an OCI manifest, and in where a page's query has
    /// `terraform-get`.
    fn take_asked(&self) -> BTreeSet<String> {
        let of_git = self.lab.sh("touch ~/asked; cat ~/asked; rm ~/asked").ok().stdout;
        let paths = self.server.take_requests().into_iter().map(|request| request.path);
        let paths = paths.filter(|path| !path.starts_with("/v2/") || path.contains("/blobs/"));
        let paths = paths
            .map(|path| path.replace("terraform-get=1", "").replace("?&", "?").replace("&&", "&"));
        let paths = paths.map(|path| path.trim_end_matches('&').to_owned());
        of_git.lines().map(str::to_owned).chain(paths).collect()
    }

    /// Returns the folder that all three take for the source that was written, or `None` where the
    /// program and tfbake both refuse it. An error says how they differ.
    pub fn compare(&self) -> Result<Option<&'static str>, String> {
        let online = self.online();
        match (online, self.bake()) {
            (Err(_), Err(_)) => Ok(None),
            (Ok(_), Err(refusal)) => Err(format!("only tfbake refuses it: {refusal}")),
            (Err(refusal), Ok(_)) => Err(format!("only the program refuses it: {refusal}")),
            (Ok(real), Ok(ours)) if real != ours => Err(format!("{real:?}, and tfbake: {ours:?}")),
            (Ok(real), Ok(_)) => match self.closed() {
                Ok(served) if served.folder == real.folder => Ok(Some(real.folder)),
                other => Err(format!("the runner gets {other:?}")),
            },
        }
    }
}
