import { Redis } from "ioredis";

/**
 * Sends the commands of one turn of the event loop in one write. Redis then runs them together and syncs its log once
 * for them all. Unlike ioredis's auto-pipelining, it never holds a command back until an earlier one is answered.
 */
export class GatheringRedis extends Redis {
  override sendCommand(...args: Parameters<Redis["sendCommand"]>): unknown {
    const { stream } = this;
    if (this.status === "ready" && !stream.writableCorked) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    return super.sendCommand(...args);
  }
}
