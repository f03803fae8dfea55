import { type Fault, refuseIfAny } from "../../definitions/errors.ts";
import type { RunPace } from "./run.ts";
import { parseWaves } from "./waves.ts";

const MOST_IN_FLIGHT = 64;

/** Refuses what makes no sense, and fills in the defaults, which are gentle. */
export function checkPace(asked: Partial<RunPace>): RunPace {
  const { waves = "1,10%,100%", concurrency = 4, maxFailures = 0, rate, healthTimeoutMs } = asked;
  const faults: Fault[] = [];
  const check = (holds: boolean, message: string): void => {
    if (!holds) faults.push({ code: "invalid-input", message });
  };
  const isWhole = (value: number, least: number): boolean => Number.isSafeInteger(value) && value >= least;
  check(
    isWhole(concurrency, 1) && concurrency <= MOST_IN_FLIGHT,
    `the concurrency must be from 1 to ${MOST_IN_FLIGHT}`,
  );
  check(isWhole(maxFailures, 0), "the number of failures allowed must be a whole number");
  check(rate === undefined || (Number.isFinite(rate) && rate > 0), "the rate must be above 0");
  check(healthTimeoutMs === undefined || isWhole(healthTimeoutMs, 1), "the time to wait for health must be above 0");
  refuseIfAny(faults);
  parseWaves(waves);
  return { waves, concurrency, maxFailures, rate, healthTimeoutMs };
}
