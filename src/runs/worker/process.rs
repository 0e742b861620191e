//! The server's end of a worker process. A crash in native code costs it alone.

use std::{collections::HashMap, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use super::protocol::{Instruction, Report};
use crate::error::{Context, Result};

pub struct Process {
    /// The memory of each bundle that it has loaded, by checksum.
    pub models: HashMap<String, u64>,
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(gpu: Option<&str>) -> Result<Self> {
        // This very program, even if a newer one has been installed over it.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("oceancast").arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped());
        command.envs(gpu.map(|gpu| ("CUDA_VISIBLE_DEVICES", gpu)));
        // Its errors come as reports, and the server's log stays in one format.
        let mut child =
            command.env("RUST_LOG", "off").kill_on_drop(true).spawn().context("starting a worker")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        Ok(Self { models: HashMap::new(), child, input, output: BufReader::new(output).lines() })
    }

    /// `None` once it has ended.
    pub fn id(&mut self) -> Option<u32> {
        self.child.try_wait().ok();
        self.child.id()
    }

    /// If it is dead, its next report will say so.
    pub async fn tell(&mut self, instruction: &Instruction) -> Result<()> {
        let line = serde_json::to_string(instruction).context("talking to a worker")? + "\n";
        self.input.write_all(line.as_bytes()).await.ok();
        Ok(())
    }

    /// The error tells how it died.
    pub async fn report(&mut self) -> Result<Report> {
        while let Ok(Some(line)) = self.output.next_line().await {
            // Native libraries may print too.
            if let Ok(report) = serde_json::from_str(&line) {
                return Ok(report);
            }
        }
        bail!(
            Internal,
            "its worker process died ({})",
            self.child.wait().await.context("waiting for a worker")?
        )
    }

    /// Once it returns, the process writes nothing more.
    pub async fn kill(mut self) {
        self.child.kill().await.ok();
    }
}
