import { plus } from '../accounting/counts.js';
import {
  namesOf,
  placeOfRun,
  type Entry,
  type Outcome,
  type Purpose,
} from '../accounting/evidence.js';
import { nullsTotal } from '../accounting/gaps.js';
import type { Observed } from '../accounting/measures.js';
import { measureEntry } from '../accounting/account.js';
import { stateOf, type State } from '../accounting/tally.js';
import { sharesOf } from '../accounting/usage.js';
import { sortedUnique } from '../collections.js';
import { isCount } from '../json.js';
import { isoTime } from './calendar.js';
import { addLikelyModels, onlyLikelyModel } from './models.js';
import { projectName } from './projects.js';
import type { Run } from './run.js';

/** One model call, or what a summary holds beyond its calls. A run's rows add up to `observed`. */
export interface Call {
  run: string;
  harness: string;
  /** The state of the whole run: only an exact run's rows are known to be all that it used. */
  run_state: State;
  /** The codes that were lifted for the run, separated by spaces. */
  run_assumed: string | null;
  kind: Entry['kind'];
  time: string | null;
  model: string | null;
  provider: string | null;
  response_id: string | null;
  /** `main`, or the id of a subagent's conversation. Null if the source does not say. */
  thread: string | null;
  /** The kind of subagent that made the call, such as `Explore`. */
  subagent: string | null;
  purpose: Purpose | 'unknown';
  /** The names of the tools that the reply asked for, in order and with repeats. */
  tools: readonly string[];
  input_tokens: number | null;
  cached_input_tokens: number | null;
  cache_write_input_tokens: number | null;
  cache_write_1h_input_tokens: number | null;
  /** Null also where a remainder row holds this call's output, which its total then leaves out. */
  output_tokens: number | null;
  reasoning_tokens: number | null;
  total_tokens: number | null;
  service_tier: string | null;
  web_searches: number | null;
  reported_cost_nano_usd: number | null;
  estimated_cost_nano_usd: number | null;
  file: string;
  line: number;
}

/** A run with its calls. It may have none, if it died before its first. */
export interface RunCalls {
  id: string;
  /** Every name that formats know it by, such as `session:ID`. */
  aliases: string[];
  harness: string;
  state: State;
  outcome: Outcome;
  started_at: string | null;
  /** The last folder of its repository. */
  project: string | null;
  /** The codes of the gaps that leave its total unknown, and of those that were lifted. */
  gaps: string[];
  assumed: string[];
  /** The model that probably used its tokens that name none. It is never counted as theirs. */
  likely_model?: string;
  calls: Call[];
}

export function* runsWithCalls(runs: readonly Run[]): Generator<RunCalls> {
  for (const run of runs) {
    const { evidence, usage, assumed, project } = run;
    yield {
      id: evidence.id,
      aliases: sortedUnique(namesOf(evidence)),
      harness: evidence.harness,
      state: stateOf(usage.causes),
      outcome: evidence.outcome,
      started_at: isoTime(evidence.startedAt) ?? null,
      project: project === undefined ? null : projectName(project),
      gaps: sortedUnique(usage.causes.filter(nullsTotal).map(({ code }) => code)),
      assumed,
      likely_model: onlyLikelyModel(addLikelyModels(new Set(), run.evidence)),
      calls: [...callsOf([run])],
    };
  }
}

type Source = Omit<Entry, 'counts'>;

export function* callsOf(runs: readonly Run[]): Generator<Call> {
  for (const run of runs) {
    const { entries, reduced = [] } = run.evidence;
    const state = stateOf(run.usage.causes);
    for (const entry of entries) yield callFrom(run, state, entry, measureEntry(entry, run.price));
    // Usage that came already reduced has no calls to list, only its sum for each model.
    for (const { usage } of reduced) {
      const isWholeRun = entries.length === 0 && reduced.length === 1;
      for (const [model, share] of sharesOf(isWholeRun ? run.usage : usage)) {
        const source = { kind: 'remainder', model, ...placeOfRun(run.evidence) } as const;
        yield callFrom(run, state, source, share.observed);
      }
    }
  }
}

function callFrom(run: Run, state: State, source: Source, values: Observed): Call {
  const { evidence, assumed } = run;
  const output = source.outputInRemainder ? null : values.output_tokens;
  return {
    run: evidence.id,
    harness: evidence.harness,
    run_state: state,
    run_assumed: assumed.join(' ') || null,
    kind: source.kind,
    time: isoTime(source.time) ?? null,
    model: source.model ?? null,
    provider: source.provider ?? null,
    response_id: source.responseId ?? null,
    thread: source.thread ?? null,
    subagent: source.subagent ?? null,
    purpose: source.purpose ?? 'unknown',
    tools: source.tools ?? [],
    input_tokens: values.input_tokens,
    cached_input_tokens: values.cached_input_tokens,
    cache_write_input_tokens: values.cache_write_input_tokens,
    cache_write_1h_input_tokens: isCount(source.cacheWrite1hTokens)
      ? source.cacheWrite1hTokens
      : null,
    output_tokens: output,
    reasoning_tokens: output === null ? null : values.reasoning_tokens,
    total_tokens: plus(values.input_tokens, values.output_tokens),
    service_tier: source.tier ?? null,
    web_searches: isCount(source.webSearches) ? source.webSearches : null,
    reported_cost_nano_usd: values.reported_cost,
    estimated_cost_nano_usd: values.estimated_cost,
    file: source.file,
    line: source.line,
  };
}
