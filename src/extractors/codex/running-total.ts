import { countsBeyond, ZERO_COUNTS, type Counts } from '../../accounting/counts.js';
import { asObject } from '../../json.js';
import { readUsage } from './usage.js';

/** What one `token_count` event means. Most of them are not requests. */
export type CountMeaning =
  | { is: 'request'; counts: Counts; total?: Counts; fault?: Fault }
  /** The first count after an inherited total: a request, or a repeat of the source's last one. */
  | { is: 'first'; counts: Counts; total: Counts; fault?: never }
  /** A total from further back. `restarts`: a new process could have come to the same one. */
  | { is: 'seen'; counts: Counts; total: Counts; restarts: boolean; fault?: never }
  | { is: 'echo' | 'unchanged' | 'estimate' | 'overflow' | 'unusable'; fault?: Fault };

type Fault = 'lines_missing' | 'usage_unreadable';

/** Follows a thread's `token_count` events, which have no ids, by their running total. */
export class RunningTotal {
  /** Undefined while it may be a total that the thread inherited. */
  #total: Counts | undefined;
  #contextSize: unknown;
  #awaitedEcho: Counts | undefined;
  #mayRestart = false;
  readonly #earlier: Counts[] = [];
  /** An index of `#earlier`, which is filled only when a count does not follow the one before. */
  readonly #index = new Set<string>();
  /** The most input that the total ever showed. */
  peakInput = 0;

  constructor(inherited: boolean) {
    this.#total = inherited ? undefined : ZERO_COUNTS;
  }

  /** The first count after a usage record only repeats it. */
  expectEcho(counts: Counts): void {
    this.#awaitedEcho = counts;
  }

  read(info: unknown): CountMeaning {
    if (info === null || info === undefined) {
      this.#mayRestart = true;
      return { is: 'unchanged' };
    }
    const { total_token_usage: rawTotal, last_token_usage: rawLast } = asObject(info);
    const [before, total, last] = [this.#total, readUsage(rawTotal), readUsage(rawLast)];
    const echoed = this.#awaitedEcho;
    const contextSize = asObject(rawLast).total_tokens;
    const isNewSize = contextSize !== this.#contextSize;
    this.#awaitedEcho = undefined;
    this.#contextSize = contextSize;
    this.#total = total ?? before;
    if (before) this.#earlier.push(before);
    const restarts = this.#mayRestart || (before !== undefined && isEmpty(before));
    const isPeak = (total?.input_tokens ?? 0) > this.peakInput;
    this.#mayRestart = false;
    if (isPeak) this.peakInput = total?.input_tokens ?? 0;

    if (!total || !last) return unreadable(before, total, last, echoed);
    if (echoed) {
      const fits = [echoed, last, ZERO_COUNTS].some((step) => this.#follows(before, total, step));
      return { is: 'echo', fault: fits ? undefined : 'lines_missing' };
    }
    const changed = before !== undefined && !risesBy(before, total, ZERO_COUNTS);
    if (isEmpty(last)) {
      if (isEmpty(total) && asObject(rawTotal).total_tokens && (changed || isNewSize))
        return { is: 'overflow' };
      if (changed) return { is: 'unusable', fault: 'lines_missing' };
      return { is: isNewSize && contextSize ? 'estimate' : 'unchanged' };
    }
    if (!before) return { is: 'first', counts: last, total };
    if (!changed) return { is: 'unchanged' };
    if (!isPeak && this.#wasAt(total, ZERO_COUNTS))
      return { is: 'seen', counts: last, total, restarts };
    const fault = this.#follows(before, total, last) ? undefined : 'lines_missing';
    return { is: 'request', counts: last, total, fault };
  }

  /**
   * Whether the total rose by this step. It may have risen from zero, as an old Codex does on
   * resume, or from any earlier total, since two processes can append to one rollout in turn.
   */
  #follows(before: Counts | undefined, total: Counts, step: Counts): boolean {
    if (!before || risesBy(before, total, step) || risesBy(ZERO_COUNTS, total, step)) return true;
    return this.#wasAt(total, step);
  }

  /** Whether the total once stood at `total` less `step`. */
  #wasAt(total: Counts, step: Counts): boolean {
    const keyOf = (it: Counts): string => `${it.input_tokens} ${it.output_tokens}`;
    for (const earlier of this.#earlier.splice(0)) this.#index.add(keyOf(earlier));
    return this.#index.has(keyOf(countsBeyond(total, step)));
  }
}

/** Half of a count still says what was seen. */
function unreadable(
  before: Counts | undefined,
  total: Counts | undefined,
  last: Counts | undefined,
  echoed: Counts | undefined,
): CountMeaning {
  const counts = last ?? (total && countsBeyond(total, before ?? total));
  const fault = 'usage_unreadable';
  return counts && !echoed ? { is: 'request', counts, fault } : { is: 'unusable', fault };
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
