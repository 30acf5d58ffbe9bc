import type { Stop } from "../util/tasks.ts";
import { Batches } from "./batch.ts";
import { readResultFiles, writeRequestFiles } from "./offline.ts";
import { sendOnline } from "./online.ts";
import { connect } from "./protocols/connect.ts";
import type { Sending } from "./sending.ts";

/** Gets a backlog's replies from a provider. A request that is in a job already is never sent again, in any mode. */
export async function sendBacklog(given: Omit<Sending, "protocol">): Promise<Stop | undefined> {
  const sending: Sending = { ...given, protocol: connect(given.model) };
  const { model, backlog, budget } = sending;
  const batches = new Batches(sending);
  await batches.resume();
  if (model.mode === "offline") await readResultFiles(sending);
  let stop: Stop | undefined;
  do {
    if (model.mode === "offline") stop = await writeRequestFiles(sending, batches.unsent());
    else if (model.mode === "batch") await batches.submit();
    // What the jobs will cost is not known until they end.
    else if (backlog.size > 0 && !(budget && batches.committed > 0)) stop = await sendOnline(sending, batches.unsent());
  } while (await batches.waitForOne());
  return backlog.size > 0 ? (batches.stop ?? stop) : undefined;
}
