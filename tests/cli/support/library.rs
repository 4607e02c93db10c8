//! Modules to bake: git repositories that stand for two hosts, and jobs that run without them.

use super::{Lab, Run, TFBAKE, tools};

pub const NET: &str = "git.example/org/net.git";

/// A module that can be told from others by this word.
pub fn saying(word: &str) -> String {
    format!("output \"word\" {{\n  value = \"{word}\"\n}}\n")
}

pub fn calling_version(source: &str, version: &str) -> String {
    format!("module \"r\" {{\n  source = \"{source}\"\n  version = \"{version}\"\n}}\n")
}

impl Lab {
    /// It bakes modules, and its git takes `git.example` and `github.com` from `../git`.
    pub fn baking() -> Self {
        let lab = Self::new();
        lab.write("tfbake.toml", "modules = 'bake'\n");
        lab.write_script("../bin/ssh", "exit 255");
        for host in ["git.example", "github.com"] {
            for start in [
                "https://HOST/",
                "https://ci:outer-secret@HOST/",
                "ssh://git@HOST/",
                "ssh://git@HOST:2222/",
                "git@HOST:",
            ] {
                lab.rewrite(&start.replace("HOST", host), host);
            }
        }
        lab.run("git", "config --global protocol.file.allow always").ok();
        lab
    }

    fn rewrite(&self, start: &str, host: &str) {
        let folder = self.root.with_file_name("git").join(host);
        self.run(
            "git",
            &format!("config --global --add url.file://{}/.insteadOf {start}", folder.display()),
        )
        .ok();
    }

    /// Runs a script in a repository of `../git`.
    pub fn in_repository(&self, repository: &str, script: &str) -> String {
        std::fs::create_dir_all(self.path(&format!("../git/{repository}"))).unwrap();
        let script = format!("test -d .git || git init -qb main; {script}");
        self.sh(&script).within(&format!("../git/{repository}")).ok().stdout.trim().to_owned()
    }

    /// Gives the commit's id. An empty `tag` sets none.
    pub fn commit(&self, repository: &str, files: &[(&str, &str)], tag: &str) -> String {
        for (name, text) in files {
            self.write(&format!("../git/{repository}/{name}"), text);
        }
        let tag =
            if tag.is_empty() { String::new() } else { format!("git tag -fam tag {tag} >&2;") };
        self.in_repository(
            repository,
            &format!("git add .; git commit -qm more --allow-empty; {tag} git rev-parse HEAD"),
        )
    }

    /// Takes away every source and the cache, as in a closed network.
    pub fn close(&self) {
        self.remove("../git ../cache");
        self.take_requests();
        self.interfere(|_, _| crate::upstream::http::Response::new(404, ""));
    }

    /// A job with the launcher's links first on its PATH, as in an image.
    pub fn in_runner(&self, script: &str) -> Run {
        let links = self.root.with_file_name("launcher");
        std::fs::create_dir_all(&links).unwrap();
        for program in ["terraform", "tofu", "terragrunt"]
            .into_iter()
            .filter(|name| tools::find(name).is_some())
        {
            let _ = std::os::unix::fs::symlink(TFBAKE, links.join(program));
        }
        self.sh(&format!("PATH={}:$PATH\n{script}", links.display()))
            .env("TFBAKE_LAUNCHER_MIRROR", self.path("provider-mirror"))
            .env("TF_CLI_CONFIG_FILE", self.path(".terraformrc"))
            .env("TG_TF_PATH", "terraform")
            .env("TERRAGRUNT_TFPATH", "terraform")
            .env("TG_NON_INTERACTIVE", "true")
            .env("TG_NO_COLOR", "true")
    }

    /// Makes one of `TERRAGRUNTS` the lab's `terragrunt`.
    pub fn use_terragrunt(&self, name: &str) {
        std::fs::create_dir_all(self.path("../bin")).unwrap();
        self.run("ln", "-sf").arg(tools::find(name).unwrap()).arg("../bin/terragrunt").ok();
    }

    /// The folders of each of the lock's modules, or `**`.
    pub fn carried(&self) -> Vec<String> {
        let lock: toml::Table = self.read("tfbake.lock").parse().unwrap();
        let folders_of = |module: &toml::Value| match module.get("folders") {
            Some(folders) => folders.clone().try_into::<Vec<String>>().unwrap().join(" "),
            None => "**".to_owned(),
        };
        lock["module"].as_array().unwrap().iter().map(folders_of).collect()
    }

    /// The content of every git object of every clone below the folder.
    pub fn objects_of_clones(&self, folder: &str) -> String {
        let dump = "git --git-dir {} cat-file --batch-all-objects --batch";
        self.sh(&format!("find {folder} -name .git -exec {dump} ';'")).ok().stdout
    }

    /// The words of the modules that lie below the folder, in order and each once.
    pub fn words(&self, folder: &str) -> Vec<String> {
        let mut words = std::collections::BTreeSet::new();
        for file in self.files(folder).iter().filter(|file| file.ends_with(".tf")) {
            if let Some((_, rest)) = self.read(file).split_once("output \"word\" {\n  value = \"") {
                words.insert(rest.split('"').next().unwrap().to_owned());
            }
        }
        words.into_iter().collect()
    }
}

/// A stack's block.
pub fn stack_unit(name: &str, source: &str) -> String {
    format!("unit \"{name}\" {{\n  source = \"{source}\"\n  path = \"{name}\"\n}}\n")
}
