//! Debian's Chromium, without a window or a network.

use std::{fs, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use super::process::run;

pub struct Page(TempDir);

impl Page {
    pub fn new(html: &str) -> Self {
        let has_tools = run(Command::new("which").args(["chromium", "pdftotext"]), "").code == 0;
        assert!(has_tools, "this test needs the packages chromium and poppler-utils");
        let page = Self(TempDir::new().unwrap());
        fs::write(page.0.path().join("report.html"), html).unwrap();
        page
    }

    fn chromium(&self, args: &[&str]) -> String {
        let mut chromium = Command::new("chromium");
        chromium.current_dir(&self.0).env("HOME", self.0.path()).args(args);
        chromium.args(["--headless", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        // Chromium has no sandbox for root, and does not start until told so.
        chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        run(&mut chromium, "").ok().stdout
    }

    /// What `script` returns in a frame with these attributes, opened at `fragment`. It has `page`,
    /// `all(SELECTOR)`, `shown(SELECTOR)` and `settle()`.
    pub fn ask(&self, frame: &str, fragment: &str, script: &str) -> Value {
        let driver = format!(
            r#"<iframe {frame} src="report.html#{fragment}"></iframe><script>
            onload = async () => {{
              const page = frames[0].document;
              const all = (selector) => [...page.querySelectorAll(selector)];
              const shown = (selector) => all(selector).filter((it) => it.checkVisibility());
              const settle = () => new Promise((done) => setTimeout(done, 100));
              const answer = await (async () => {{ {script} }})().catch(String);
              document.documentElement.textContent = JSON.stringify(answer);
            }};
            </script>"#
        );
        fs::write(self.0.path().join("driver.html"), driver).unwrap();
        let flags = ["--allow-file-access-from-files", "--virtual-time-budget=60000", "--dump-dom"];
        let dom = self.chromium(&[&flags[..], &["driver.html"]].concat());
        let answer = dom.trim().trim_start_matches("<html>").trim_end_matches("</html>");
        let answer = answer.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
        serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{dom}"))
    }

    /// The text of its PDF, without white space, which depends on where lines break.
    pub fn printed(&self) -> String {
        self.chromium(&["--print-to-pdf=report.pdf", "--no-pdf-header-footer", "report.html"]);
        let mut reader = Command::new("pdftotext");
        let text = run(reader.args(["-raw", "report.pdf", "-"]).current_dir(&self.0), "").ok();
        text.stdout.split_whitespace().collect()
    }
}
