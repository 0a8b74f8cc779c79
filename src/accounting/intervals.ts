/** Makes the intervals that place gaps and remainders in time, from times that a trace may lack. */
import type { Interval } from './gaps.js';

type Time = number | undefined;

/** The interval of something that happened at one moment. */
export function instant(time: Time): Interval | undefined {
  return intervalOf(time, time);
}

/** Undefined unless both ends are known. */
export function intervalOf(from: Time, until: Time): Interval | undefined {
  return from === undefined || until === undefined ? undefined : { from, until };
}

/** Undefined also if the ends are the wrong way round, as after a clock was set back. */
export function forwardInterval(from: Time, until: Time): Interval | undefined {
  return (from ?? NaN) <= (until ?? NaN) ? intervalOf(from, until) : undefined;
}

/** From the earliest of the known times to the latest. */
export function intervalAround(times: Iterable<Time>): Interval | undefined {
  let [from, until] = [Infinity, -Infinity];
  for (const time of times) {
    from = Math.min(from, time ?? from);
    until = Math.max(until, time ?? until);
  }
  return forwardInterval(from, until);
}

/** When some calls and sums were made, together with a known `start`. */
export function intervalOver(
  items: readonly { time?: Time; interval?: Interval }[],
  start?: Time,
): Interval | undefined {
  let [from, until] = [start ?? Infinity, start ?? -Infinity];
  for (const { time, interval } of items) {
    from = Math.min(from, interval?.from ?? time ?? from);
    until = Math.max(until, interval?.until ?? time ?? until);
  }
  return forwardInterval(from, until);
}
