/**
 * Turns what an adapter saw into sums, by the rules of Fabric's usage contract. An adapter reports on
 * three levels: requests, models and the run. Each level can fill in a count that the one above it
 * leaves out, and must not contradict one that it states.
 *
 *     "nemo_fabric.usage_accounting.v1": {"models_exhaustive":true,"gaps":[],"models":[
 *       {"model":"gpt-5.5","gaps":[],"requests_exhaustive":true,"requests":[
 *         {"usage":{"input_tokens":70,"input_tokens_include_cache":true,"output_tokens":9}}]}]}
 */
import { COUNT_FIELDS, larger, mapCounts, type Count } from '../../accounting/counts.js';
import { INCLUSIVE } from '../../accounting/evidence.js';
import { has } from '../../accounting/measures.js';
import { toInclusive } from '../../accounting/normalize.js';
import { contradicts, differs, exceeds, sumFigures } from '../../accounting/stated-sums.js';
import type { Doubt, Figure, StatedSums } from '../../accounting/stated-sums.js';
import { toNano } from '../../accounting/usage.js';
import { sumBy, unique } from '../../collections.js';
import { refuseIf, type Accounting, type StatedCounts } from './schemas.js';

const PEAK = 'peak_request_input_tokens';
const FIELDS = [...COUNT_FIELDS, PEAK, 'reported_cost', 'requests'] as const;
type Field = (typeof FIELDS)[number];

/** The figures of a request, a model or the run. The cost is in nano-USD. */
type Level = Record<Field, Figure>;
type Model = Accounting['models'][number];

const SIDES = [
  {
    whole: 'input_tokens',
    parts: ['cached_input_tokens', 'cache_write_input_tokens'],
    flag: 'input_tokens_include_cache',
  },
  { whole: 'output_tokens', parts: ['reasoning_tokens'], flag: 'output_tokens_include_reasoning' },
] as const;

const INCONSISTENT: Figure = { value: null, doubts: ['inconsistent_usage'] };
/** What rounding one cost to nano-USD, and adding it to a total in doubles, can change. */
const SLACK_PER_COST = 6;

export function sumsOfEvidence(stated: StatedCounts, accounting: Accounting): StatedSums {
  const { models_exhaustive: exhaustive, models: listed, observed } = accounting;
  refuseIf(
    exhaustive && listed.length === 0 && [stated, observed].some(usesTokens),
    'an exhaustive list of models is empty, yet tokens were used',
  );
  const own = convertComplete(stated, accounting.gaps);
  const models = listed.map((it) => ({ ...it, figures: readModel(it, own) }));
  const parts = models.map(({ figures }) => figures);
  const slack = slackFor(sumBy(listed, ({ requests }) => 1 + requests.length));
  const run = reconcile(own, convert(observed, false), sumOf(parts, exhaustive), slack);
  return { run, models, exhaustive };
}

function usesTokens(counts: StatedCounts): boolean {
  return Object.entries(counts).some(([key, value]) => key.endsWith('_tokens') && value);
}

function readModel(model: Model, run: Level): Level {
  const { requests, requests_exhaustive: exhaustive } = model;
  refuseIf(exhaustive && requests.length === 0, 'an exhaustive list of requests is empty');
  const own = convertComplete(model.reported, model.gaps);
  const sum = sumOf(requests.map(readRequest), exhaustive);
  const slack = slackFor(requests.length);
  refuseIf(
    FIELDS.some((field) => contradicts(sum[field], own[field].value, slack(field))),
    "the requests do not add up to their model's counts",
  );
  refuseIf(
    requests.some(({ gap }) => gap) && [own, run].some(statesAny),
    'a request has a gap, yet a count is stated as complete',
  );
  // Unlike the run's, what a model observed must also stay within the counts that were filled in.
  const observed = convert(model.observed, model.observed_tokens_aligned);
  return reconcile(filledIn(own, sum), observed, sum, slack);
}

function statesAny(level: Level): boolean {
  return FIELDS.some((field) => level[field].value !== null);
}

/** A request's gap covers all of its fields. Any fault of a count only makes it absent from the sum. */
function readRequest({ usage, gap, tokens_aligned }: Model['requests'][number]): Level {
  const aligned = !gap || tokens_aligned;
  const level = convert(usage, aligned);
  const input = level.input_tokens.value;
  refuseIf(aligned && differs(usage[PEAK], input), "a request's peak is not its input");
  level[PEAK] = figureOf(usage[PEAK] ?? input);
  level.requests = figureOf(1);
  return levelFrom((field) => {
    const { value } = level[field];
    return gap ? { value, doubts: [gap] } : figureOf(value);
  });
}

/**
 * Counts are aligned if all their fields cover the same calls. Only then can the cache be added to
 * the input or checked against it, and likewise reasoning and output.
 */
function convert(stated: StatedCounts, aligned: boolean): Level {
  const given = mapCounts((field) => stated[field] ?? null);
  const { counts, faults } = toInclusive(given, {
    inputIncludesCache: stated.input_tokens_include_cache ?? null,
    outputIncludesReasoning: stated.output_tokens_include_reasoning ?? null,
  });
  const level = levelFrom((field) => {
    if (field === 'requests') return figureOf(null);
    if (field === PEAK) return figureOf(stated[PEAK]);
    if (field === 'reported_cost') return figureOf(stated.cost_usd && toNano(stated.cost_usd));
    const fault = faults.find(({ measures }) => has(measures, field));
    return figureOf(counts[field], fault?.code as Doubt | undefined);
  });
  if (aligned) return checkParts(level);
  for (const { whole, flag } of SIDES) {
    if (stated[flag] != null) level[whole] = figureOf(stated[flag] ? given[whole] : null);
  }
  return level;
}

/** Fabric keeps only the last reason for a field. This keeps them all. */
function convertComplete(stated: StatedCounts, gaps: Accounting['gaps']): Level {
  refuseIf(
    gaps.some(({ dimensions }) => dimensions.some((name) => stated[name] != null)),
    'a gap names a count that is stated as complete',
  );
  const level = convert(stated, true);
  return levelFrom((field) => {
    // A gap on a part also covers a whole that is stated without that part.
    const side = SIDES.find(({ whole, flag }) => whole === field && stated[flag] === false);
    const names = [field === 'reported_cost' ? 'cost_usd' : field, ...(side?.parts ?? [])];
    const own = gaps.filter(({ dimensions }) => dimensions.some((it) => names.includes(it)));
    return own.length > 0 ? { value: null, doubts: own.map((gap) => gap.reason) } : level[field];
  });
}

/** If the cache exceeds the input, or reasoning the output, the whole is wrong and the part stands. */
function checkParts(level: Level): Level {
  const given = mapCounts((field) => level[field].value);
  const { counts } = toInclusive(given, INCLUSIVE);
  for (const { whole } of SIDES) if (counts[whole] !== given[whole]) level[whole] = INCONSISTENT;
  if (exceeds(level[PEAK].value, given.input_tokens)) level.input_tokens = INCONSISTENT;
  return level;
}

function sumOf(parts: readonly Level[], exhaustive: boolean): Level {
  return levelFrom((field) => {
    const figures = parts.map((part) => part[field]);
    const sum = sumFigures(figures, exhaustive, field === PEAK ? larger : undefined);
    // The number of calls is not even observed unless every model states its own.
    const isUncounted = field === 'requests' && figures.some(({ value }) => value === null);
    return isUncounted ? figureOf(null) : sum;
  });
}

/** A field that is merely left out takes the sum of the level below, if that is complete. */
function filledIn(own: Level, sum: Level): Level {
  return levelFrom((field) => {
    const isOpen = own[field].doubts.includes('not_reported');
    return isOpen && sum[field].doubts.length === 0 ? figureOf(sum[field].value) : own[field];
  });
}

/** Settles a level's complete counts, its own observation, and the sum of the level below. */
function reconcile(own: Level, observed: Level, sum: Level, slack: Slack): Level {
  const complete = filledIn(own, sum);
  for (const field of FIELDS) {
    const { value, doubts } = own[field];
    const isContradicted =
      isInconsistent(sum[field]) ||
      contradicts(sum[field], value, slack(field)) ||
      exceeds(observed[field].value, value, slack(field));
    if (isContradicted)
      complete[field] = { value: null, doubts: ['inconsistent_usage', ...doubts] };
  }
  // Values that came from different places meet here, so parts are checked once more.
  checkParts(complete);
  return levelFrom((field) => {
    if (field === 'requests') return callsOf(sum.requests, complete.input_tokens);
    if (complete[field].value !== null) return complete[field];
    const doubts = unique([...complete[field].doubts, ...sum[field].doubts]);
    const isSpoilt = [complete[field], observed[field]].some(isInconsistent);
    return {
      value: isSpoilt ? null : (observed[field].value ?? sum[field].value),
      doubts: doubts.length > 1 ? doubts.filter((it) => it !== 'not_reported') : doubts,
    };
  });
}

/** The listed requests are surely all of the calls only if they leave the input complete. */
function callsOf({ value, doubts }: Figure, input: Figure): Figure {
  const isAll = doubts.length === 0 && input.value !== null;
  return isAll ? figureOf(value ?? 0) : { value, doubts: ['not_reported'] };
}

type Slack = (field: Field) => number;

function slackFor(parts: number): Slack {
  return (field) => (field === 'reported_cost' ? Math.max(1, SLACK_PER_COST * parts) : 0);
}

function isInconsistent({ doubts }: Figure): boolean {
  return doubts.includes('inconsistent_usage');
}

function figureOf(value: Count | undefined, ifAbsent: Doubt = 'not_reported'): Figure {
  return value == null ? { value: null, doubts: [ifAbsent] } : { value, doubts: [] };
}

function levelFrom(figureAt: (field: Field) => Figure): Level {
  return Object.fromEntries(FIELDS.map((field) => [field, figureAt(field)])) as Level;
}
