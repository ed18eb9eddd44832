//! A running `lectern serve`.

use std::process::ExitStatus;

use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use super::{Client, PATIENCE};

/// A running server, on a port that it chose itself.
pub struct Node {
    child: Child,
    pub base: String,
    output: Lines<BufReader<ChildStdout>>,
}

impl Node {
    pub(super) async fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut node = Self {
            child,
            base: String::new(),
            output,
        };
        node.base = format!(
            "http://{}",
            node.printed("listening on").await.rsplit(' ').next().unwrap()
        );
        node
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn client(&self, workspace: &str, token: &str) -> Client {
        Client::new(format!("{}/w/{workspace}/mcp", self.base), token)
    }

    /// Waits for the next line of standard output that contains `part`, and returns it.
    pub async fn printed(&mut self, part: &str) -> String {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.output.next_line())
                .await
                .unwrap()
                .unwrap();
            let line = line.unwrap_or_else(|| panic!("the server ended without printing {part:?}"));
            if line.contains(part) {
                return line.trim().to_owned();
            }
        }
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        signal(self.pid(), "TERM").await;
        tokio::time::timeout(PATIENCE, self.child.wait())
            .await
            .unwrap()
            .unwrap()
    }

    /// Returns the status and body of `/readyz`.
    pub async fn readiness(&self) -> (u16, serde_json::Value) {
        let response = super::client::http()
            .build()
            .unwrap()
            .get(format!("{}/readyz", self.base))
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }
}

/// Sends a signal, such as `STOP`, to a node that the test has started.
pub async fn signal(pid: u32, name: &str) {
    let kill = format!("kill -{name} {pid}");
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
}
