import type { Worker } from "bullmq";

/** BullMQ gives a wait one second more than it asked for, and then begins to reconnect. */
const RECONNECT_MS = 3000;

/**
 * While a Cluster fails over, BullMQ can wait for ever on its blocking connection to end or to come back, and the
 * worker then takes no more jobs. With a deadline on both, it looks for jobs on its other connection, and waits anew.
 */
export function unstick(worker: Worker): void {
  const backend = worker.getBackend();
  const [wait, reconnect] = [backend.waitForJob.bind(backend), backend.reconnectBlocking.bind(backend)];
  backend.waitForJob = (seconds) => within(seconds * 1000 + RECONNECT_MS, wait(seconds), null);
  backend.reconnectBlocking = () => within(RECONNECT_MS, reconnect(), undefined);
}

function within<Value>(ms: number, work: Promise<Value>, otherwise: Value): Promise<Value> {
  return new Promise((resolve, reject) => {
    const deadline = setTimeout(resolve, ms, otherwise).unref();
    work.then(resolve, reject).finally(() => clearTimeout(deadline));
  });
}
