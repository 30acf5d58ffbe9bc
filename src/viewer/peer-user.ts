/** On a shared machine, such as a cluster's login node, everyone can reach loopback. Linux tells whose a socket is. */
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";

const known = new WeakMap<Socket, Promise<boolean>>();

async function lookUp({ remotePort = 0, localPort = 0 }: Socket): Promise<boolean> {
  const hex = (port: number): string => port.toString(16).toUpperCase().padStart(4, "0");
  // A line has the two addresses, the state, three more fields, and the user.
  const line = new RegExp(`:${hex(remotePort)} \\w+:${hex(localPort)} 01(?: \\S+){3} +(\\d+)`);
  for (const table of ["/proc/net/tcp", "/proc/net/tcp6"]) {
    const user = line.exec(await readFile(table, "latin1").catch(() => ""))?.[1];
    if (user) return ![0, process.getuid!()].includes(Number(user));
  }
  return false;
}

export function isFromAnotherUser(socket: Socket): Promise<boolean> {
  return known.getOrInsertComputed(socket, lookUp);
}
