//! Makes module sources, most of whose parts are usual ones.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::host;
use super::trial::Place;

pub struct Grammar(pub StdRng);

impl Grammar {
    /// Returns a source, and any `version` beside it.
    pub fn source(&mut self, place: Place) -> (String, Option<&'static str>) {
        let is_engine = matches!(place, Place::Terraform | Place::Tofu);
        let version = if is_engine { self.pick(&[""], &["", "", "", "1.0.0"]) } else { "" };
        let (source, version) = match self.0.gen_range(0..20) {
            0..6 => (self.git_url(), version),
            6..9 => (self.scp(), version),
            9..11 => (self.known_host(), version),
            11..16 => (self.download(), version),
            16 => (self.oci(), version),
            _ if is_engine => self.registry(),
            _ => (self.tfr(), ""),
        };
        (source, Some(version).filter(|version| !version.is_empty()))
    }

    /// One pick in five is an odd one.
    fn pick(&mut self, usual: &[&'static str], odd: &[&'static str]) -> &'static str {
        let choices = if self.0.gen_ratio(1, 5) { odd } else { usual };
        choices.choose(&mut self.0).unwrap()
    }

    fn git_url(&mut self) -> String {
        let start = self.pick(
            &["git::https://", "git::ssh://"],
            &[
                "ssh://",
                "git://",
                "git::http://",
                "git::HTTPS://",
                "GIT::https://",
                "git::git+ssh://",
                "git::codecommit://",
                "git::codecommit::eu-west-1://",
                "git::",
                "git+https://",
            ],
        );
        let user = self.pick(&["", "git@"], &["corp@", "a%40b@", "a.b+c@", "a@b@", "@"]);
        let host = self.pick(
            &["git.example"],
            &[
                "Git.Example",
                "git.example:443",
                "git.example:2222",
                "git.example:",
                "work",
                "[::2]:22",
            ],
        );
        let separator = self.pick(&["/"], &["/", "/", ":", "/~"]);
        [start, user, host, separator, self.repository(), self.subfolder(), &self.git_query()]
            .concat()
    }

    fn scp(&mut self) -> String {
        let start = self
            .pick(&["git@", "git::git@"], &["corp@", "git::corp@", "git::", "https://git@", ""]);
        let host = self.pick(
            &["git.example:"],
            &["git.example:/", "Git.Example:", "work:", "git.example:22/"],
        );
        [start, host, self.repository(), self.subfolder(), &self.git_query()].concat()
    }

    fn known_host(&mut self) -> String {
        let start = self.pick(&[""], &["git::", "https://", "http://", "HTTPS://"]);
        let host = self.pick(&["github.com/"], &["gitlab.com/", "GitHub.com/", "www.github.com/"]);
        let path = self.pick(
            &["org/net", "org/net.git"],
            &[
                "org/net/",
                "org/net/modules/a",
                "org/net.git/modules",
                "org/net/modules/b c",
                "org/n%65t",
                "org/net/modules/*",
            ],
        );
        [start, host, path, self.subfolder(), &self.git_query()].concat()
    }

    fn repository(&mut self) -> &'static str {
        self.pick(
            &["org/net.git", "org/net", "org/Cloud%20Team/_git/net"],
            &[
                "org/Cloud Team/net",
                "org%2Fnet",
                "org/n%65t",
                "org/100%/net",
                "org/nét",
                "org/n%C3%A9t",
                "org/net.git/",
                "org/a+b/net",
                "org/a(b)/net",
                "org/a[b]/net",
                "org/./net",
                "org/a%25b",
                "org/a%3Fb",
                "org/net.gz",
                "org\\net",
                "org/a'b",
                "org/a;b",
                "org/a:b",
            ],
        )
    }

    fn subfolder(&mut self) -> &'static str {
        self.pick(
            &["", "//modules/a"],
            &[
                "//",
                "//.",
                "///modules/a",
                "//modules/a/",
                "//modules//a",
                "//./modules/../modules/a",
                "//modules/b c",
                "//modules/b%20c",
                "//modules/d%20e",
                "//modules/d%2520e",
                "//net-*/x",
                "//*/x",
                "//modules/*",
                "//net-[0-9]/*",
                "//modules/\\a",
                "//../a",
                "//absent",
                "//Modules/A",
                "//modules%2Fa",
                "//modules/a#x",
            ],
        )
    }

    fn git_query(&mut self) -> String {
        let revision = self.pick(
            &["?ref=v1", "?ref=main"],
            &[
                "",
                "?",
                "?ref=",
                "?ref=release/1",
                "?ref=release%2F1",
                "?ref=v1+b",
                "?ref=v1%2Bb",
                "?ref=%761",
                "?REF=v1",
                "?ref=absent",
                "?ref=refs/tags/v1",
                "#v1",
                "?ref=v1%",
            ],
        );
        let more = self.pick(
            &[""],
            &[
                "&depth=1",
                "&depth=0",
                "&depth=x",
                "&ref=absent",
                "&",
                "&x=1",
                ";x=1",
                "#x",
                "&archive=false",
                "&sshkey=",
                "&checksum=md5:00",
            ],
        );
        [revision, if revision.contains('?') { more } else { "" }].concat()
    }

    fn download(&mut self) -> String {
        let start = self
            .pick(&["https://"], &["https::https://", "http::https://", "HTTPS://", "", "https:/"]);
        let user = self.pick(&[""], &["ci:pw@", "ci:p%40w@", "ci@"]);
        let host = self.pick(
            &["files.example"],
            &["files.example:443", "Files.Example", "files.example:8443"],
        );
        let folder = self.pick(
            &["/", "/a/"],
            &["/a b/", "/a%20b/", "/a%2Fb/", "/é/", "/100%/", "/a+b/", "/a'b/", "/a^b/", "/a|b/"],
        );
        let (name, format) = *[
            ("net.zip", ""),
            ("net.zip", ""),
            ("net.tar.gz", ""),
            ("net.tgz", ""),
            ("net.tar.bz2", ""),
            ("net.tbz2", ""),
            ("net.tar.tbz2", ""),
            ("net.tar.xz", ""),
            ("net.txz", ""),
            ("net.tar", ""),
            ("net.tar.zst", ""),
            ("net.gz", ""),
            ("zip.ZIP", ""),
            ("net%2Ezip", ""),
            ("main.tf", ""),
            ("page", ""),
            ("page/", ""),
            ("zipball", "archive=zip"),
            ("gz", "archive=tar.gz"),
            ("gz.zip0", "archive=rar"),
            ("page.zip/", ""),
            ("page.zip", "archive=false"),
            ("net.zip", "archive="),
        ]
        .choose(&mut self.0)
        .unwrap();
        let more = self.pick(
            &["", "token=t"],
            &[
                "z=1&a=2",
                "a=b c",
                "a=b%20c",
                "a=b/c:d",
                "a",
                "a=1&a=0",
                "a=1;b=2",
                "a=%",
                "checksum=",
                "a=é",
            ],
        );
        let parameters = Vec::from_iter([more, format].into_iter().filter(|it| !it.is_empty()));
        let mark = if parameters.is_empty() { "" } else { "?" };
        [start, user, host, folder, name, self.subfolder(), mark, &parameters.join("&")].concat()
    }

    fn oci(&mut self) -> String {
        let start = self.pick(
            &["oci://files.example"],
            &["oci::oci://files.example", "oci://Files.Example:443"],
        );
        let name = self.pick(&["/net", "/org/net"], &["/Net", "/net:1.0", "/net/", "", "/n%65t"]);
        let query = self.pick(
            &["", "?tag=1.0", "?digest=DIGEST"],
            &[
                "?tag=",
                "?tag=1.0&digest=DIGEST",
                "?tag=1+0",
                "?tag=1.0&x=1",
                "?ref=1.0",
                "?digest=00",
            ],
        );
        let query = query.replace("DIGEST", &host::digest_of(host::manifest()));
        [start, name, self.subfolder(), &query].concat()
    }

    fn module_address(&mut self) -> String {
        let host = self.pick(
            &["files.example"],
            &["Files.Example", "files.example:443", "files.example:8443"],
        );
        let path = self.pick(
            &["/acme/net/any"],
            &[
                "/Acme/Net/any",
                "/acme/net/Any",
                "/acme/net_1/any",
                "/acme/net-/any",
                "/acme/net/any/x",
                "/acme/net/a-b",
            ],
        );
        [host, path, self.subfolder()].concat()
    }

    fn registry(&mut self) -> (String, &'static str) {
        let version =
            self.pick(&["", "1.0.0", "~> 1.0"], &["v1.1.0", "1.0", "2.0.0-rc1", "0.9.0", "x"]);
        (self.module_address() + self.pick(&[""], &["", "?version=1.0.0"]), version)
    }

    fn tfr(&mut self) -> String {
        let query = self.pick(
            &["?version=1.0.0", "?version=v1.1.0"],
            &[
                "",
                "?version=0.9.0",
                "?version=~>1.0",
                "?version=",
                "?version=1.0.0&version=1.1.0",
                "?version=1.0.0%2Bb",
                "?version=2.0.0-rc1",
                "?version=1.0",
                "?version=1.0.0&x=1",
            ],
        );
        ["tfr://", &self.module_address(), query].concat()
    }
}
