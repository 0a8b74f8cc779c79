/**
 * Turns what an adapter saw into sums, by the rules of Fabric's usage contract. An adapter reports on
 * three levels: requests, models and the run. Each level can fill in a count that the one above it
 * leaves out, and must not contradict one that it states.
 *
 *     "nemo_fabric.usage_accounting.v1": {"models_exhaustive":true,"gaps":[],"models":[
 *       {"model":"gpt-5.5","gaps":[],"requests_exhaustive":true,"requests":[
 *         {"usage":{"input_tokens":70,"input_tokens_include_cache":true,"output_tokens":9}}]}]}
 */
import { COUNT_FIELDS, mapCounts, plus, type Count } from '../../accounting/counts.js';
import { INCLUSIVE } from '../../accounting/evidence.js';
import type { GapReason } from '../../accounting/gaps.js';
import { has } from '../../accounting/measures.js';
import { toInclusive } from '../../accounting/normalize.js';
import {
  figuresFrom,
  type Doubt,
  type Figure,
  type Figures,
  type StatedSums,
} from '../../accounting/stated-sums.js';
import { toNano } from '../../accounting/usage.js';
import type {
  Accounting,
  EvidenceGaps,
  ModelEvidence,
  RequestEvidence,
  StatedCounts,
} from './schemas.js';

const FIELDS = [...COUNT_FIELDS, 'peak_request_input_tokens', 'cost_usd'] as const;
type Field = (typeof FIELDS)[number];

/** A count was stated, but cannot be put in the contract's terms. */
export const UNCONVERTIBLE = [
  'cache_components_unreported',
  'reasoning_tokens_unreported',
  'cache_inclusion_unknown',
  'reasoning_inclusion_unknown',
] as const;

/** A number, or why there is none. The cost is in nano-USD. */
type Value = number | Doubt;
type Values = Record<Field, Value>;

const SIDES = [
  {
    whole: 'input_tokens',
    parts: ['cached_input_tokens', 'cache_write_input_tokens'],
    flag: 'input_tokens_include_cache',
  },
  { whole: 'output_tokens', parts: ['reasoning_tokens'], flag: 'output_tokens_include_reasoning' },
] as const;

/** What rounding one cost to nano-USD, and adding it to a total in doubles, can change. */
const SLACK_PER_COST = 6;

function isKnown(value: Value): value is number {
  return typeof value === 'number';
}

function countOf(value: Value): Count {
  return isKnown(value) ? value : null;
}

/** Nothing is wrong with such a field, so the level below may fill it in. */
function mayBeFilledIn(value: Value): boolean {
  return value === 'not_reported' || UNCONVERTIBLE.some((code) => code === value);
}

/**
 * Counts are aligned if all their fields cover the same calls. Only then can the cache be added to
 * the input or checked against it, and likewise reasoning and output.
 */
function convert(stated: StatedCounts, aligned: boolean): Values {
  const counts = mapCounts((field) => stated[field] ?? null);
  const { counts: converted, faults } = toInclusive(counts, {
    inputIncludesCache: stated.input_tokens_include_cache ?? null,
    outputIncludesReasoning: stated.output_tokens_include_reasoning ?? null,
  });
  const values = {
    peak_request_input_tokens: stated.peak_request_input_tokens ?? 'not_reported',
    cost_usd: stated.cost_usd == null ? 'not_reported' : toNano(stated.cost_usd),
  } as Values;
  for (const field of COUNT_FIELDS) {
    const fault = faults.find(({ measures }) => has(measures, field));
    values[field] = converted[field] ?? (fault?.code as Doubt | undefined) ?? 'not_reported';
  }
  if (aligned) return checkParts(values);
  for (const { whole, flag } of SIDES) {
    if (stated[flag] != null)
      values[whole] = (stated[flag] ? counts[whole] : null) ?? 'not_reported';
  }
  return values;
}

function isAligned({ gap, tokens_aligned }: RequestEvidence): boolean {
  return gap == null || tokens_aligned === true;
}

function convertRequest(request: RequestEvidence): Values {
  const values = convert(request.usage, isAligned(request));
  values.peak_request_input_tokens = request.usage.peak_request_input_tokens ?? values.input_tokens;
  return values;
}

function convertComplete(stated: StatedCounts, gaps: EvidenceGaps): Values {
  const values = convert(stated, true);
  for (const gap of gaps) {
    for (const field of fieldsUnder(gap, stated)) values[field] = gap.reason;
  }
  return values;
}

/** A gap on a part also covers a whole that is stated without that part. */
function fieldsUnder({ dimensions }: EvidenceGaps[number], stated: StatedCounts): Field[] {
  const wholes = SIDES.filter(
    ({ parts, flag }) => stated[flag] === false && parts.some((part) => dimensions.includes(part)),
  );
  return [...dimensions.filter((it) => it !== 'total_tokens'), ...wholes.map((it) => it.whole)];
}

/** If the cache exceeds the input, or reasoning the output, the whole is wrong and the part stands. */
function checkParts(values: Values): Values {
  const counts = mapCounts((field) => countOf(values[field]));
  const converted = toInclusive(counts, INCLUSIVE).counts;
  const checked = { ...values };
  for (const { whole } of SIDES) {
    if (converted[whole] !== counts[whole]) checked[whole] = 'inconsistent_usage';
  }
  if (exceeds(values.peak_request_input_tokens, values.input_tokens)) {
    checked.input_tokens = 'inconsistent_usage';
  }
  return checked;
}

/** The sum of the parts that have the field; for the peak, their maximum. */
function combine(parts: readonly Values[], field: Field): Value {
  const known = parts.map((part) => part[field]).filter(isKnown);
  if (known.length === 0) return 'not_reported';
  return known.reduce((a, b) => (field === 'peak_request_input_tokens' ? Math.max(a, b) : a + b));
}

function allKnow(parts: readonly Values[], field: Field): boolean {
  return parts.length > 0 && parts.every((part) => isKnown(part[field]));
}

function slackFor(field: Field, parts: readonly Values[]): number {
  if (field !== 'cost_usd') return 0;
  return Math.max(1, SLACK_PER_COST * parts.filter((part) => isKnown(part.cost_usd)).length);
}

/** False unless both are known. Two numbers that are both past exact arithmetic prove nothing. */
export function exceeds(
  a: Value | null | undefined,
  b: Value | null | undefined,
  slack = 0,
): boolean {
  return typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(b) && a > b + slack;
}

export function differs(
  a: Value | null | undefined,
  b: Value | null | undefined,
  slack = 0,
): boolean {
  return exceeds(a, b, slack) || exceeds(b, a, slack);
}

/** The run, or one of its models. */
interface Level {
  stated: StatedCounts;
  gaps: EvidenceGaps;
  complete: Values;
  observed: Values;
}

interface ModelLevel extends Level {
  source: ModelEvidence;
  requests: RequestEvidence[];
  requestValues: Values[];
  /** The requests are all of the model's calls, and none has a gap. */
  requestsSettled: boolean;
}

/** Every set of counts converted, and nothing reconciled yet. */
interface Evidence {
  source: Accounting;
  run: Level;
  models: ModelLevel[];
}

export function convertEvidence(stated: StatedCounts, source: Accounting): Evidence {
  const run = levelOf(stated, source.gaps, convert(source.observed ?? {}, false));
  return { source, run, models: (source.models ?? []).map(convertModel) };
}

function convertModel(source: ModelEvidence): ModelLevel {
  const requests = source.requests ?? [];
  const observed = convert(source.observed ?? {}, source.observed_tokens_aligned === true);
  return {
    ...levelOf(source.reported ?? {}, source.gaps, observed),
    source,
    requests,
    requestValues: requests.map(convertRequest),
    requestsSettled: source.requests_exhaustive === true && requests.every((it) => it.gap == null),
  };
}

function levelOf(stated: StatedCounts, gaps: EvidenceGaps, observed: Values): Level {
  return { stated, gaps, complete: convertComplete(stated, gaps), observed };
}

/** Evidence that fits its schema and still cannot be believed in any field. */
const REJECTIONS: Record<string, (evidence: Evidence) => boolean> = {
  'a gap names a count that is stated as complete': ({ run, models }) =>
    [run, ...models].some(gapNamesStatedField),
  'a model is listed twice': ({ models }) => repeatsModel(models.map((model) => model.source)),
  'an exhaustive list of requests is empty': ({ models }) =>
    models.some(({ source, requests }) => source.requests_exhaustive && requests.length === 0),
  'an exhaustive list of models is empty, yet tokens were used': usesTokensWithoutModel,
  'a cost is out of range': hasCostOutOfRange,
  "a request's peak is not its input": ({ models }) => models.some(hasWrongPeak),
  "the requests do not add up to their model's counts": ({ models }) =>
    models.some(requestsContradictModel),
  'a request has a gap, yet a count is stated as complete': ({ run, models }) =>
    models.some((model) => model.requests.some((it) => it.gap) && [model, run].some(statesAny)),
};

export function whyRejected(evidence: Evidence): string | undefined {
  return Object.entries(REJECTIONS).find(([, applies]) => applies(evidence))?.[0];
}

export function repeatsModel(
  models: readonly { model: string; provider?: string | null }[],
): boolean {
  const identities = models.map(({ provider, model }) => JSON.stringify([provider, model]));
  return new Set(identities).size < models.length;
}

function gapNamesStatedField({ gaps, stated }: Level): boolean {
  return gaps.some(({ dimensions }) => dimensions.some((field) => stated[field] != null));
}

function usesTokensWithoutModel({ source, run, models }: Evidence): boolean {
  const counts = [run.stated, source.observed ?? {}].flatMap((it) => Object.entries(it));
  const isPositive = counts.some(([key, value]) => key.endsWith('_tokens') && Number(value) > 0);
  return source.models_exhaustive && models.length === 0 && isPositive;
}

function hasCostOutOfRange({ source, run, models }: Evidence): boolean {
  const ofModels = models.flatMap((model) => [
    model.stated,
    model.source.observed,
    ...model.requests.map((request) => request.usage),
  ]);
  return [run.stated, source.observed, ...ofModels].some(
    (counts) => toNano(counts?.cost_usd ?? 0) >= 2 ** 64,
  );
}

function hasWrongPeak({ requests, requestValues }: ModelLevel): boolean {
  return requests.some(
    (request, index) =>
      isAligned(request) &&
      differs(request.usage.peak_request_input_tokens, requestValues[index]?.input_tokens),
  );
}

function requestsContradictModel({
  complete,
  requestValues,
  requestsSettled,
}: ModelLevel): boolean {
  return FIELDS.some((field) => {
    const contradicts = requestsSettled && allKnow(requestValues, field) ? differs : exceeds;
    const slack = slackFor(field, requestValues);
    return contradicts(combine(requestValues, field), complete[field], slack);
  });
}

function statesAny({ complete }: Level): boolean {
  return Object.values(complete).some(isKnown);
}

/** Settles what the adapter says of its requests, its models and the run, field by field. */
export function reconcile({ source, run, models: given }: Evidence): StatedSums {
  const exhaustive = source.models_exhaustive;
  const levels = given.map(reconcileModel);
  const models = levels.map((level) => ({
    model: level.source.model,
    provider: level.source.provider ?? undefined,
    figures: modelFigures(level),
  }));
  const parts = models.map((model) => model.figures);
  return {
    run: runFigures(reconcileRun(run, levels, exhaustive), parts, exhaustive),
    models,
    exhaustive,
  };
}

function reconcileModel(model: ModelLevel): ModelLevel {
  const { requestValues: requests, requestsSettled } = model;
  const complete = { ...model.complete };
  const observed = { ...model.observed };
  for (const field of FIELDS) {
    const sum = combine(requests, field);
    if (mayBeFilledIn(observed[field])) observed[field] = sum;
    if (complete[field] === 'not_reported' && requestsSettled && allKnow(requests, field)) {
      complete[field] = sum;
    }
    if (exceeds(observed[field], complete[field], slackFor(field, requests))) {
      complete[field] = 'inconsistent_usage';
    }
  }
  return settle({ ...model, complete, observed });
}

function reconcileRun(run: Level, models: readonly ModelLevel[], exhaustive: boolean): Level {
  const completes = models.map((model) => model.complete);
  const observations = models.map((model) => model.observed);
  const allParts = observations.concat(models.flatMap((model) => model.requestValues));
  const complete = { ...run.complete };
  const observed = { ...run.observed };
  for (const field of FIELDS) {
    const slack = slackFor(field, allParts);
    const seen = combine(observations, field);
    const sum = exhaustive && allKnow(completes, field) ? seen : 'not_reported';
    const contradicted =
      completes.some((model) => model[field] === 'inconsistent_usage') ||
      exceeds(observed[field], complete[field], slack) ||
      exceeds(seen, complete[field], slack) ||
      differs(sum, complete[field], slack);
    if (contradicted) complete[field] = 'inconsistent_usage';
    else if (complete[field] === 'not_reported') complete[field] = sum;
    if (mayBeFilledIn(observed[field])) observed[field] = seen;
  }
  return settle({ ...run, complete, observed });
}

/** Values that came from different places meet here, so parts are checked once more. */
function settle<Settled extends Level>(level: Settled): Settled {
  const complete = checkParts(level.complete);
  const observed = { ...level.observed };
  for (const field of FIELDS) {
    const value = complete[field];
    if (isKnown(value) || value === 'inconsistent_usage') observed[field] = value;
  }
  return { ...level, complete, observed };
}

function modelFigures(model: ModelLevel): Figures {
  const reasons = model.requests.flatMap((request): GapReason | [] => request.gap ?? []);
  const calls = model.requests.length > 0 ? model.requests.length : null;
  return figuresFrom((measure) =>
    measure === 'requests'
      ? callsFigure(calls, model.requestsSettled && isKnown(model.complete.input_tokens))
      : figureOf(model, measure === 'reported_cost' ? 'cost_usd' : measure, reasons),
  );
}

function runFigures(run: Level, models: readonly Figures[], exhaustive: boolean): Figures {
  return figuresFrom((measure) => {
    const doubts = models.flatMap((model) => model[measure].doubts);
    if (measure !== 'requests') {
      return figureOf(run, measure === 'reported_cost' ? 'cost_usd' : measure, doubts);
    }
    const calls = models.map((model) => model.requests.value).reduce(plus, 0);
    const isAll = exhaustive && doubts.length === 0 && isKnown(run.complete.input_tokens);
    return callsFigure(isAll || calls !== 0 ? calls : null, isAll);
  });
}

/** Fabric keeps only the last reason for a field. This keeps all, with those of the level below. */
function figureOf(level: Level, field: Field, fromBelow: readonly Doubt[]): Figure {
  const complete = level.complete[field];
  if (isKnown(complete)) return { value: complete, doubts: [] };
  const gaps = level.gaps.filter((gap) => fieldsUnder(gap, level.stated).includes(field));
  const doubts = new Set([complete, ...gaps.map((gap) => gap.reason), ...fromBelow]);
  if (doubts.size > 1) doubts.delete('not_reported');
  return { value: countOf(level.observed[field]), doubts: [...doubts] };
}

function callsFigure(value: Count, isAll: boolean): Figure {
  return { value, doubts: isAll ? [] : ['not_reported'] };
}
