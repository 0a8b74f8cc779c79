/** Evidence that fits its schema and still cannot be believed in any field. */
import { toNano } from '../../accounting/usage.js';
import type { Evidence, Level, ModelLevel } from './evidence.js';
import {
  allKnow,
  combine,
  differs,
  exceeds,
  FIELDS,
  isAligned,
  isKnown,
  slackFor,
} from './values.js';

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
