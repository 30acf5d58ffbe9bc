/** A real Slurm of one node, on loopback. It needs slurmctld, slurmd and the client commands, and root. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../src/llm/own-server.ts";

export async function startSlurm({ maxArraySize = 1001 } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "corpusmith-slurm-"));
  const host = hostname().split(".")[0];
  const settings = {
    ClusterName: "test",
    SlurmctldHost: `${host}(127.0.0.1)`,
    SlurmctldPort: await freePort(),
    SlurmdPort: await freePort(),
    SlurmUser: "root",
    AuthType: "auth/none",
    CredType: "cred/none",
    CommunicationParameters: "NoInAddrAny,NoCtldInAddrAny",
    StateSaveLocation: join(dir, "state"),
    SlurmdSpoolDir: join(dir, "spool"),
    SlurmctldPidFile: join(dir, "controller.pid"),
    SlurmdPidFile: join(dir, "node.pid"),
    ProctrackType: "proctrack/linuxproc",
    TaskPlugin: "task/none",
    MpiDefault: "none",
    SelectType: "select/cons_tres",
    SelectTypeParameters: "CR_Core",
    SlurmdParameters: "config_overrides",
    SchedulerParameters: "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
    MaxArraySize: maxArraySize,
    NodeName: `${host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000 State=UNKNOWN`,
    PartitionName: "main Nodes=ALL Default=YES State=UP",
  };
  process.env.SLURM_CONF = join(dir, "slurm.conf");
  writeFileSync(
    process.env.SLURM_CONF,
    Object.entries(settings)
      .map(([key, value]) => `${key}=${value}\n`)
      .join(""),
  );
  for (const name of ["state", "spool"]) mkdirSync(join(dir, name));
  const daemons = ["slurmctld", "slurmd"].map((name) => spawn(name, ["-D"], { stdio: "ignore" }));
  const slurm = (command, ...args) => execFileSync(command, args, { encoding: "utf8" }).trim();
  for (let tries = 0; slurm("sinfo", "-h", "-o", "%T") !== "idle"; tries++) {
    if (tries === 100) throw new Error("Slurm did not start.");
    await sleep(200);
  }
  const stop = async () => {
    slurm("scancel", "--partition=main");
    await Promise.all(daemons.map((daemon) => daemon.kill() && once(daemon, "exit")));
    rmSync(dir, { recursive: true, force: true });
  };
  return { slurm, stop };
}
