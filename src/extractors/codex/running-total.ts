/**
 * Before 0.153, Codex states usage only in `token_count` events, called counts here. Each has the
 * thread's running total and the last step in it, in `total_token_usage` and `last_token_usage`.
 *
 * A count has no id, and many counts are not requests: Codex also writes one when a response opens,
 * after a compaction and on resume. So each is judged by what it does to the running total.
 */
import {
  addCounts,
  countsBeyond,
  countsKey,
  ZERO_COUNTS,
  type Counts,
} from '../../accounting/counts.js';
import { kindOf, type Read } from '../../input/fields.js';
import { countsOf, type countInfo } from './records.js';

export type Count =
  | { is: 'request'; counts: Counts; total?: Counts; fault?: Fault }
  /**
   * The first count of a fork or a resumed thread, whose starting total is unknown. It is either a
   * request, or a repeat of the last count of the thread that it continues.
   */
  | { is: 'first'; counts: Counts; total: Counts; fault?: never }
  /**
   * A total that the thread had before, as when lines are appended twice. If `restarts` is set, the
   * total may have been reset, and a new request may have reached the same figures by chance.
   */
  | { is: 'seen'; counts: Counts; total: Counts; restarts: boolean; fault?: never }
  /** An `echo` repeats a usage record, and an `estimate` is the context's size after a compaction. */
  | { is: 'echo' | 'unchanged' | 'estimate' | 'overflow' | 'unusable'; fault?: Fault };

type Fault = 'lines_missing' | 'usage_unreadable';

const ECHO: Count = { is: 'echo' };
const UNCHANGED: Count = { is: 'unchanged' };

export class RunningTotal {
  /** The most input that the total ever showed. */
  peakInput = 0;
  /** Undefined while it may be a total that the thread inherited. */
  #total: Counts | undefined;
  #contextSize: number | undefined;
  #awaitedEcho: Counts | undefined;
  #mayRestart = false;
  /** Earlier totals. They move into the index only when a count does not follow the one before. */
  readonly #unindexed: Counts[] = [];
  readonly #index = new Set<string>();

  constructor(isInherited: boolean) {
    this.#total = isInherited ? undefined : ZERO_COUNTS;
  }

  /** The first count after a usage record only repeats it. */
  expectEcho(counts: Counts): void {
    this.#awaitedEcho = counts;
  }

  read(info: Read<typeof countInfo>): Count {
    const kind = kindOf(info);
    if (kind === 'null' || kind === 'absent') {
      this.#mayRestart = true;
      return UNCHANGED;
    }
    const { total_token_usage: total, last_token_usage: last } = info;
    // An echo whose total rose by just what its record stated needs no more reading.
    const echoed = this.#awaitedEcho;
    const expected = echoed && this.#total && addCounts(this.#total, echoed);
    if (
      expected?.input_tokens === total.input_tokens &&
      expected.output_tokens === total.output_tokens
    ) {
      return this.advance(expected, echoed, undefined, last.total_tokens);
    }
    return this.advance(countsOf(total), countsOf(last), total.total_tokens, last.total_tokens);
  }

  /** The two sizes are the `total_tokens` that Codex states with each of the counts. */
  advance(
    total: Counts | undefined,
    last: Counts | undefined,
    totalSize?: number,
    contextSize?: number,
  ): Count {
    const before = this.#total;
    const echoed = this.#awaitedEcho;
    const isNewSize = contextSize !== this.#contextSize;
    const isPeak = (total?.input_tokens ?? 0) > this.peakInput;
    const restarts = this.#mayRestart || (before !== undefined && isEmpty(before));
    this.#total = total ?? before;
    this.#awaitedEcho = undefined;
    this.#contextSize = contextSize;
    this.#mayRestart = false;
    if (isPeak) this.peakInput = total?.input_tokens ?? 0;
    if (before) this.#unindexed.push(before);

    if (!total || !last) {
      // With only the total or only the step, the request is still counted, and gets a gap.
      const counts = last ?? (total && countsBeyond(total, before ?? total));
      const fault = 'usage_unreadable';
      return counts && !echoed ? { is: 'request', counts, fault } : { is: 'unusable', fault };
    }
    if (echoed) {
      const fits =
        this.#follows(before, total, echoed) ||
        this.#follows(before, total, last) ||
        this.#follows(before, total, ZERO_COUNTS);
      return fits ? ECHO : { is: 'echo', fault: 'lines_missing' };
    }
    const changed = before !== undefined && !risesBy(before, total, ZERO_COUNTS);
    if (isEmpty(last)) {
      // When the context overflows, Codex wipes the total and gives the window's size as its sum.
      if (isEmpty(total) && totalSize && (changed || isNewSize)) return { is: 'overflow' };
      if (changed && (isEmpty(total) || !this.#wasAt(total)))
        return { is: 'unusable', fault: 'lines_missing' };
      return isNewSize && contextSize ? { is: 'estimate' } : UNCHANGED;
    }
    if (!before) return { is: 'first', counts: last, total };
    if (!changed) return UNCHANGED;
    if (!isPeak && this.#wasAt(total)) return { is: 'seen', counts: last, total, restarts };
    const fault = this.#follows(before, total, last) ? undefined : 'lines_missing';
    return { is: 'request', counts: last, total, fault };
  }

  /**
   * Whether the total rose by this step. It may have risen from zero, as an old Codex does on
   * resume, or from any earlier total, since two processes can append to one rollout in turn.
   */
  #follows(before: Counts | undefined, total: Counts, step: Counts): boolean {
    if (!before || risesBy(before, total, step) || risesBy(ZERO_COUNTS, total, step)) return true;
    return (
      (total.input_tokens ?? 0) > (step.input_tokens ?? 0) && this.#wasAt(countsBeyond(total, step))
    );
  }

  #wasAt(total: Counts): boolean {
    for (const earlier of this.#unindexed.splice(0)) this.#index.add(countsKey(earlier));
    return this.#index.has(countsKey(total));
  }
}

function risesBy(before: Counts, after: Counts, step: Counts): boolean {
  return (
    (after.input_tokens ?? NaN) - (before.input_tokens ?? 0) === step.input_tokens &&
    (after.output_tokens ?? NaN) - (before.output_tokens ?? 0) === step.output_tokens
  );
}

function isEmpty({ input_tokens, output_tokens }: Counts): boolean {
  return input_tokens === 0 && output_tokens === 0;
}
