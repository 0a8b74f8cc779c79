/** Settles what an adapter says of its requests, its models and the run, field by field. */
import { plus, type Count } from '../../accounting/counts.js';
import type { GapReason } from '../../accounting/gaps.js';
import { figuresFrom, type Account, type Figure, type Figures } from './account.js';
import type { Evidence, Level, ModelLevel } from './evidence.js';
import {
  allKnow,
  checkParts,
  combine,
  countOf,
  differs,
  exceeds,
  FIELDS,
  fieldsUnder,
  isKnown,
  isSoftlyUnknown,
  slackFor,
  type Field,
  type Unknown,
} from './values.js';

export function reconcile({ source, run, models: given }: Evidence): Account {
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
    if (isSoftlyUnknown(observed[field])) observed[field] = sum;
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
    if (isSoftlyUnknown(observed[field])) observed[field] = seen;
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

/** Fabric keeps one reason for a field. An auditor wants all, those of the level below too. */
function figureOf(level: Level, field: Field, fromBelow: readonly Unknown[]): Figure {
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
