import { plus } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { boundsOf, type Field } from '../../analysis/figure.js';
import type { Spent } from '../../extractors/attempt-log/scan.js';
import type { Stop } from '../../extractors/attempt-log/schema.js';
import { newRun } from '../../extractors/runs.js';
import type { PriceList } from '../../pricing/price-list.js';
import { settle, type AttemptLog } from '../attempt-log.js';
import type { Attempt } from '../attempt.js';

export interface Limits {
  /** In nano-USD. */
  maxCost?: number;
  maxTokens?: number;
}

/** What one attempt counts for against the cap. Null if it has no upper bound. */
interface Charge {
  tokens: number | null;
  cost: number | null;
  model?: string;
}

/** Keeps the running total of a run, and decides when it has to stop. */
export class Cap {
  stop: Stop | undefined;
  /** Is called once, when `stop` is set. */
  onStop: (() => void) | undefined;
  #ended: Charge = { tokens: 0, cost: 0 };
  #lastCall: Entry[] = [];

  constructor(
    private readonly limits: Limits,
    private readonly prices: PriceList,
    private readonly log: AttemptLog,
  ) {}

  /** Counts an attempt that has ended. */
  add(attempt: Attempt): void {
    this.#ended = sum(this.#ended, this.#chargeFor(attempt));
    const { entries, gaps } = attempt.spent;
    if (entries.length > 0 && gaps.length === 0) this.#lastCall = entries;
    this.#judge(this.#ended);
  }

  /** A stream counts from its final usage on, since its client may not wait for it to close. */
  allowsMore(inFlight: readonly (Attempt | undefined)[]): boolean {
    const finished = inFlight.flatMap((it) => (it?.hasFinalUsage ? this.#chargeFor(it) : []));
    this.#judge(finished.reduce(sum, this.#ended));
    return this.stop === undefined;
  }

  /**
   * A lost reply's allowance is estimated from the call before it. So the two are settled together,
   * and that call's own charge is taken off again.
   */
  #chargeFor({ spent }: Attempt): Charge {
    if (spent.gaps.length === 0) return chargeOf(spent, this.prices);
    const entries = [...this.#lastCall, ...spent.entries];
    const both = chargeOf({ entries, gaps: spent.gaps }, this.prices);
    const before = chargeOf({ entries: this.#lastCall, gaps: [] }, this.prices);
    return sum(both, { tokens: -(before.tokens ?? 0), cost: -(before.cost ?? 0) });
  }

  #judge(total: Charge): void {
    if (this.stop) return;
    this.stop = stopFor(total, this.limits);
    if (!this.stop) return;
    this.log.write({ record: 'stop', ...this.stop });
    this.onStop?.();
  }
}

function chargeOf({ entries, gaps }: Spent, prices: PriceList): Charge {
  const run = newRun({ id: '', harness: '', entries: entries.map(atHighestPrice), gaps });
  const { usage } = settle(run, prices);
  const figures = toModelUsage(usage);
  // A figure that is not known counts at its floor plus its allowance.
  const upperEnd = (field: Field): number | null => {
    const { at_least, allowance } = boundsOf(figures, field);
    return plus(at_least, allowance);
  };
  const unpriced = usage.models.find(({ observed }) => observed.estimated_cost === null);
  return {
    tokens: upperEnd('total_tokens'),
    cost: upperEnd('estimated_cost'),
    model: unpriced?.model ?? gaps[0]?.clues?.model ?? usage.models[0]?.model,
  };
}

/** Some servers leave out what the cache did. The price is then unknown, but it has a ceiling. */
function atHighestPrice(entry: Entry): Entry {
  const read = entry.counts.cached_input_tokens ?? 0;
  const written = entry.counts.cache_write_input_tokens ?? 0;
  const hasLifetimes = entry.convention?.inputIncludesCache === false;
  return {
    ...entry,
    counts: { ...entry.counts, cached_input_tokens: read, cache_write_input_tokens: written },
    cacheWrite1hTokens: entry.cacheWrite1hTokens ?? (hasLifetimes ? written : undefined),
  };
}

/** `model` stays that of the first charge with no bound. */
function sum(a: Charge, b: Charge): Charge {
  const model = a.cost === null ? a.model : b.model;
  return { tokens: plus(a.tokens, b.tokens), cost: plus(a.cost, b.cost), model };
}

function stopFor({ tokens, cost, model }: Charge, limits: Limits): Stop | undefined {
  const { maxTokens: max_tokens, maxCost: max_cost_nano_usd } = limits;
  if (tokens === null) return { reason: 'unsized', model };
  if (tokens >= (max_tokens ?? Infinity)) return { reason: 'max_tokens', max_tokens };
  if (max_cost_nano_usd === undefined) return undefined;
  if (cost === null) return { reason: 'no_price', model };
  return cost >= max_cost_nano_usd ? { reason: 'max_cost', max_cost_nano_usd } : undefined;
}
