/** A seeded bootstrap for the ratio of two means: the same values always give the same interval. */

/** Some runs in both arms, such as those of one task. */
export type Pair = Record<'baseline' | 'candidate', { sum: number; runs: number }>;

export interface Interval {
  low: number;
  /** Null if there is no upper end, because a resampled baseline is often zero. */
  high: number | null;
}

const RESAMPLES = 2000;
const TAIL = 0.025;
const Z_95 = 1.96;
/** Student's t for 95%, from one degree of freedom on. */
const T_95 = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31];

/** Resamples the runs of each arm on their own. */
export function unpairedInterval(
  baseline: readonly number[],
  candidate: readonly number[],
  ratio: number,
): Interval {
  const random = newRandom();
  const meanOfResample = (values: Float64Array): number => {
    let sum = 0;
    for (let i = 0; i < values.length; i++) sum += values[random(values.length)] as number;
    return sum / values.length;
  };
  const before = Float64Array.from(baseline).sort();
  const after = Float64Array.from(candidate).sort();
  const size = Math.min(before.length, after.length);
  const draw = (): number => ratioOf(meanOfResample(after), meanOfResample(before));
  return intervalOf(draw, ratio, widening(size, 2 * (size - 1)));
}

/** Resamples tasks, each with all its runs in both arms, so that a task's size cancels out. */
export function pairedInterval(pairs: readonly Pair[], ratio: number): Interval {
  const random = newRandom();
  const draw = (): number => {
    let [before, runsBefore, after, runsAfter] = [0, 0, 0, 0];
    for (let i = 0; i < pairs.length; i++) {
      const { baseline, candidate } = pairs[random(pairs.length)] as Pair;
      before += baseline.sum;
      runsBefore += baseline.runs;
      after += candidate.sum;
      runsAfter += candidate.runs;
    }
    return ratioOf(after / runsAfter, before / runsBefore);
  };
  return intervalOf(draw, ratio, widening(pairs.length, pairs.length - 1));
}

/** Two zeros are alike. */
export function ratioOf(candidate: number, baseline: number): number {
  return candidate === baseline ? 1 : candidate / baseline;
}

function intervalOf(draw: () => number, ratio: number, factor: number): Interval {
  // A resample of tasks can leave an arm with no runs, and so with no mean.
  const ratios = Float64Array.from({ length: RESAMPLES }, draw)
    .filter((it) => !Number.isNaN(it))
    .sort();
  const end = (share: number): number => {
    const percentile = ratios[Math.round(share * (ratios.length - 1))] ?? ratio;
    const widened = ratio === 0 ? percentile : ratio * (percentile / ratio) ** factor;
    // The last digits of a power differ between machines.
    return Number(widened.toPrecision(6));
  };
  const high = end(1 - TAIL);
  return { low: end(TAIL), high: Number.isFinite(high) ? high : null };
}

/** Percentiles of a few values lie too close together, by the factor that a t-test corrects. */
function widening(size: number, degreesOfFreedom: number): number {
  const t = T_95[degreesOfFreedom - 1] ?? Z_95 + 2.7 / degreesOfFreedom;
  return (t / Z_95) * Math.sqrt(size / (size - 1));
}

/** Marsaglia's xorshift32, giving whole numbers below a bound. */
function newRandom(): (bound: number) => number {
  const state = Int32Array.of(0x2545f491);
  return (bound) => {
    let bits = state[0] as number;
    bits ^= bits << 13;
    bits ^= bits >>> 17;
    state[0] = bits ^= bits << 5;
    return ((bits >>> 0) * bound * 2 ** -32) | 0;
  };
}
